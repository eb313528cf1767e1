// Reaching a member: retries, staleness, and starting and stopping local ones.
#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>

#include <cstdlib>
#include <optional>

#include "base/files.hpp"
#include "fake_member.hpp"

namespace mesh::test {
namespace {

/// Sets or removes an environment variable while it lives.
class Variable {
 public:
  Variable(const char* name, const char* value) : name_(name) {
    if (const char* old = std::getenv(name)) old_ = old;
    set(value);
  }
  Variable(const Variable&) = delete;
  Variable& operator=(const Variable&) = delete;
  ~Variable() { set(old_ ? old_->c_str() : nullptr); }

 private:
  void set(const char* value) const {
    if (value == nullptr) ::unsetenv(name_);
    if (value != nullptr) ::setenv(name_, value, 1);
  }

  const char* name_;
  std::optional<std::string> old_;
};

struct Reaching : CommandLine {
  /// A mesh-node that notes how it was started.
  void install_node(const std::string& rest) {
    const std::string script = "#!/bin/sh\necho \"$* $PWD join=$MESH_JOIN\" >> '" +
                               scratch / "starts" + "'\n" + rest + "\n";
    REQUIRE(::chmod(scratch.write("mesh-node", script).c_str(), 0700) == 0);
  }

  std::string starts() const {
    const auto text = read_file(scratch / "starts", 65536);
    return text ? *text : "";
  }

  Variable autostart{"MESH_AUTOSTART", nullptr};
  Variable dir{"MESH_DIR", nullptr};
  Variable state_home{"XDG_STATE_HOME", scratch.path().c_str()};
};

TEST_CASE_FIXTURE(Reaching, "a request whose answer is lost is asked again under the same id") {
  int asked = 0;
  member.on<msg::SubmitJob>([&](const auto& /*submit*/) {
    return ++asked == 1 ? FakeMember::hang_up() : Payload{msg::Submitted{.job = JobId{7}}};
  });
  member.listen(folder);
  CHECK(mesh({"submit", "true"}).out == "7\n");
  CHECK(mesh({"submit", "true"}).out == "7\n");
  auto asks = member.asks();
  std::erase_if(asks, [](const msg::Ask& ask) { return ask.kind != kind_of<msg::SubmitJob>; });
  REQUIRE(asks.size() == 3);
  CHECK(asks[0].request == asks[1].request);
  CHECK(asks[1].request != asks[2].request);
}

TEST_CASE_FIXTURE(Reaching, "a member that stays away or stays silent means exit code 3") {
  surroundings.client = {.absence = 20ms, .answer = 20ms};
  member.answer<msg::StatusQuery>(FakeMember::hang_up());
  member.answer<msg::MembersQuery>(FakeMember::silence());
  member.listen(folder);
  CHECK(mesh({"status"}).code == 3);
  const Ended silent = mesh({"members"});
  CHECK(silent.code == 3);
  CHECK(has(silent.err, "did not answer"));
}

TEST_CASE_FIXTURE(Reaching, "a member's refusal gives its message and its exit code") {
  member.answer<msg::SubmitJob>(unavailable("no quorum: only m1 is reachable"));
  member.listen(folder);
  const Ended ended = mesh({"run", "true"});
  CHECK(ended.code == 3);
  CHECK(ended.err == "mesh: no quorum: only m1 is reachable\n");
}

TEST_CASE_FIXTURE(Reaching, "a stale answer is marked, once on stderr and in JSON") {
  member.stale = true;
  member.listen(folder);
  const Ended ended = mesh({"job", "7", "--json"});
  CHECK(ended.code == 0);
  CHECK(has(ended.out, R"("stale":true)"));
  CHECK(ended.err == "mesh: no leader answers, so what this member reports may be stale\n");
}

TEST_CASE_FIXTURE(Reaching, "a new folder gets an automatic member, which inherits no token") {
  const Variable token("MESH_JOIN", "secret");
  member.listen(scratch / "elsewhere");
  install_node("ln -s ../elsewhere/socket \"$2/socket\"; echo to-the-log >&2; printf x >&3");
  const Ended ended = mesh({"run", "true"});
  CHECK(ended.code == 0);
  CHECK(ended.err.starts_with("job 7\nmesh: started a member in " + folder));
  CHECK(starts() == "--dir " + folder + " --automatic --ready-fd 3 --listen 127.0.0.1:0 / join=\n");
  CHECK(*read_file(folder + "/log", 100) == "to-the-log\n");
}

TEST_CASE_FIXTURE(Reaching, "a start that loses the folder to another uses the winner") {
  member.listen(scratch / "elsewhere");
  install_node("ln -s ../elsewhere/socket \"$2/socket\"; exit 1");
  const Ended ended = mesh({"submit", "true"});
  CHECK(ended.out == "7\n");
  CHECK(ended.err.empty());
}

TEST_CASE_FIXTURE(Reaching, "a member that cannot start is quoted") {
  install_node("echo 'the disk is full' >&2; exit 1");
  const Ended ended = mesh({"jobs"});
  CHECK(ended.code == 3);
  CHECK(has(ended.err, "did not start: the disk is full"));
}

TEST_CASE_FIXTURE(Reaching, "nothing waits for a local fleet that is down") {
  scratch.write("state/peers", "");
  scratch.write("state/local", "");
  const Ended ended = mesh({"jobs"});
  CHECK(ended.code == 3);
  CHECK(ended.err ==
        "mesh: no member answers in " + folder + "; start the local fleet with `mesh up`\n");
}

TEST_CASE_FIXTURE(Reaching, "no member is started where that is not wanted") {
  surroundings.client.absence = 20ms;
  install_node("exit 1");
  const auto check_absent = [](const Ended& ended, const std::string& next_step) {
    CHECK(ended.code == 3);
    CHECK_MESSAGE(has(ended.err, next_step), ended.err);
  };
  SUBCASE("by MESH_AUTOSTART") {
    const Variable off("MESH_AUTOSTART", "0");
    check_absent(mesh({"jobs"}), "mesh-node --dir " + folder);
  }
  SUBCASE("in a fleet of several") {
    scratch.write("state/peers", "");
    check_absent(mesh({"jobs"}), "fleet of several");
  }
  SUBCASE("beside the system service") {
    scratch.write("units/mesh-node.service", "");
    check_absent(mesh_without_dir({"jobs"}), scratch / "service; start it with `systemctl");
    CHECK(mesh_without_dir({"up"}).code == 2);
  }
  SUBCASE("by down") {
    CHECK(mesh({"down"}).code == 0);
  }
  CHECK(starts().empty());
}

TEST_CASE_FIXTURE(Reaching, "--dir, before or after the command, outranks MESH_DIR and the rest") {
  scratch.write("units/mesh-node.service", "");
  member.listen(folder);
  const Variable wrong("MESH_DIR", (scratch / "other").c_str());
  CHECK(mesh_without_dir({"members", "--dir", folder}).code == 0);
  CHECK(mesh_without_dir({"--dir=" + folder, "members"}).code == 0);
  const Variable right("MESH_DIR", folder.c_str());
  CHECK(mesh_without_dir({"members"}).code == 0);
}

TEST_CASE_FIXTURE(Reaching, "up founds, joins with one token and waits for the voters") {
  FakeMember others;
  others.answer<msg::StatusQuery>(msg::Status{.member = MemberId{2}});
  others.listen(scratch / "others");
  int looks = 0;
  member.answer<msg::InviteQuery>(msg::Invitation{.token = "T"});
  member.answer<msg::StatusQuery>(msg::Status{.member = MemberId{1}});
  member.on<msg::MembersQuery>([&](const auto& /*query*/) {
    fleet.members[2].voter = ++looks == 3;
    return fleet;
  });
  member.listen(scratch / "first");
  install_node("[ -n \"$MESH_JOIN\" ] && to=others || to=first\nln -s '" + scratch.path() +
               "'/$to/socket \"$2/socket\"; touch \"$2/identity\"; printf x >&3");
  const Ended ended = mesh({"up"});
  CHECK_MESSAGE(ended.code == 0, ended.err);
  CHECK(member.heard<msg::MembersQuery>().size() == 3);
  CHECK(member.heard<msg::InviteQuery>().size() == 1);
  CHECK(has(starts(), "--name m1 --ready-fd 3 --listen 127.0.0.1:0 / join=\n"));
  CHECK(has(starts(), "--dir " + folder + "/local/3 --cpus "));
  CHECK(has(starts(), "--name m3 --ready-fd 3 --listen 127.0.0.1:0 / join=T\n"));
  CHECK(mesh({"up", "-n", "2"}).code == 2);
}

TEST_CASE_FIXTURE(Reaching, "down returns when the member has let go of its folder") {
  Descriptor lock = std::move(*open_file(scratch.write("state/lock", ""), O_RDWR));
  REQUIRE(::flock(lock.get(), LOCK_EX) == 0);
  member.on<msg::StopMember>([&](const auto& /*stop*/) {
    ::flock(lock.get(), LOCK_UN);
    return FakeMember::hang_up();
  });
  member.listen(folder);
  CHECK(mesh({"down"}).err == "mesh: stopped 1 member\n");
}

TEST_CASE_FIXTURE(Reaching,
                  "the job takes the environment, but not what names an item or a token") {
  const Variable item("MESH_ITEM", "3");
  const Variable token("MESH_JOIN", "secret");
  const Variable kept("KEPT", "old");
  member.listen(folder);
  const auto count = [&](const char* entry) {
    return std::count(spec.env.begin(), spec.env.end(), entry);
  };
  REQUIRE(mesh({"submit", "true"}).code == 0);
  CHECK(count("KEPT=old") == 1);
  CHECK(count("MESH_ITEM=3") + count("MESH_JOIN=secret") == 0);
  REQUIRE(mesh({"submit", "--env", "KEPT=a=b", "true"}).code == 0);
  CHECK(count("KEPT=old") == 0);
  CHECK(count("KEPT=a=b") == 1);
  REQUIRE(mesh({"submit", "--clean-env", "--env", "A=", "true"}).code == 0);
  CHECK((spec.env == Words{"PATH=/usr/local/bin:/usr/bin:/bin", "A="}));
}

}  // namespace
}  // namespace mesh::test
