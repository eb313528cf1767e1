// The members that the command line starts itself: the automatic one, and those of `mesh up`.
#include <csignal>

#include "harness/kept_ports.hpp"
#include "story.hpp"

namespace mesh::test {
namespace {

/// A user's first run: a new folder and no member. The folder is always named, or else a host's
/// system service would get the commands.
struct Local : Story {
  Local() = default;
  Local(const Local&) = delete;
  Local& operator=(const Local&) = delete;
  ~Local() {
    for (const pid_t pid : background_members()) ::kill(pid, SIGTERM);
  }

  Launch plain(const Words& arguments, const Words& env = {}) {
    Launch launch = client(arguments);
    launch.env = Words{"XDG_STATE_HOME=" + scratch() / "state", "MESH_DIR=" + folder("a")} + env;
    return launch;
  }

  Json ask(const Words& arguments) {
    return Json::parse(run(plain(arguments + Words{"--json"}, {"MESH_AUTOSTART=0"})).out);
  }

  pid_t member_pid() { return static_cast<pid_t>(ask({"status"})["pid"].number()); }

  static std::vector<pid_t> background_members() {
    std::vector<pid_t> pids = descendants(::getpid());
    std::erase_if(pids, [](pid_t pid) { return !mentions(command_line(pid), "mesh-node "); });
    // Until its exec, a worker that is starting has its member's command line.
    for (const pid_t member : std::vector{pids}) {
      for (const pid_t child : descendants(member)) std::erase(pids, child);
    }
    return pids;
  }
};

TEST_CASE_FIXTURE(Local, "the first command starts a member and says so, and the next finds it") {
  // Through a pipe, which would never end if the member kept the command's stdout or stderr.
  Launch first = plain({});
  first.argv = {"sh", "-c", R"("$0" run -- echo hello 2>&1 | cat)", built("bin/mesh")};
  const std::string said = run(first).out;
  CHECK(mentions(said, "hello\n"));
  CHECK(mentions(said, "started"));
  CHECK(ask({"status"})["address"].text().starts_with("127.0.0.1:"));
  const pid_t pid = member_pid();

  const Ended second = run(plain({"submit", "--", "true"}));
  CHECK(second.out == "2\n");
  CHECK(second.err.empty());
  CHECK(background_members() == std::vector<pid_t>{pid});
}

TEST_CASE_FIXTURE(Local, "commands that race to start a member end up with one") {
  Process one(plain({"submit", "--", "true"}));
  Process other(plain({"submit", "--", "true"}));
  CHECK(one.wait().code == 0);
  CHECK(other.wait().code == 0);
  CHECK(ask({"jobs"}).elements().size() == 2);
  eventually("one member is left", [] { return background_members().size() == 1; });
}

TEST_CASE_FIXTURE(Local, "with MESH_AUTOSTART=0 no member is started, and the exit code is 3") {
  const Ended ended = run(plain({"jobs"}, {"MESH_AUTOSTART=0"}));
  CHECK(ended.code == 3);
  CHECK(mentions(ended.err, folder("a")));
  CHECK(background_members().empty());
}

TEST_CASE_FIXTURE(Local, "the automatic member leaves when idle, and returns with its jobs") {
  REQUIRE(run(plain({"submit", "--shell", held + "echo kept"}, {"MESH_IDLE_EXIT=1s"})).code == 0);
  const pid_t pid = member_pid();
  await_starts(1);
  const Instant idle_twice_over = std::chrono::steady_clock::now() + 2s;
  eventually("it could have left",
             [&] { return std::chrono::steady_clock::now() > idle_twice_over; });
  CHECK(alive(pid));

  open_gate();
  eventually("the member has left", [&] { return !alive(pid); });
  CHECK(run(plain({"logs", "1"})).out == "kept\n");
  CHECK(starts().size() == 1);
}

TEST_CASE_FIXTURE(Local, "mesh-node takes over from the automatic member") {
  REQUIRE(run(plain({"run", "--", "echo", "kept"})).code == 0);
  const Json automatic = json({"status"}, "a");

  resume("a", {"--listen", "127.0.0.1:0"});
  eventually("the automatic member has left",
             [&] { return !alive(static_cast<pid_t>(automatic["pid"].number())); });
  CHECK(json({"status"})["fleet"].text() == automatic["fleet"].text());
  CHECK(output({"logs", "1"}) == "kept\n");
  CHECK(stop("a") == 0);
}

TEST_CASE_FIXTURE(Local, "with no folder named, a member keeps its state under XDG_STATE_HOME") {
  Launch launch = member_launch("a");
  launch.argv = {built("bin/mesh-node"), "--listen", "127.0.0.1:0"};
  Process node(launch);
  const Words in_default = {"status", "--dir", scratch() / "state/mesh"};
  eventually("it answers there", [&] { return mesh(in_default).code == 0; });
  CHECK(json(in_default)["pid"].number() == node.pid());
}

TEST_CASE_FIXTURE(Local, "no member is started in the folder of a larger fleet") {
  add("a", {"--cpus", "1"});
  add("b", {"--cpus", "1"});
  stop("b");
  stop("a");
  CHECK(run(plain({"jobs"})).code == 3);
  CHECK(background_members().empty());
}

TEST_CASE_FIXTURE(Local, "up takes over from the automatic member, and leaves port 7421 alone") {
  REQUIRE(run(plain({"run", "--", "echo", "kept"})).code == 0);
  REQUIRE(run(plain({"up", "-n", "2"})).code == 0);
  CHECK(ask({"status"})["address"].text() != "127.0.0.1:7421");
  CHECK(run(plain({"logs", "1"})).out == "kept\n");
  CHECK(run(plain({"down"})).code == 0);
}

TEST_CASE_FIXTURE(Local, "up starts a local fleet, down stops it, and up brings it back") {
  REQUIRE(run(plain({"up", "-n", "3"})).code == 0);
  const std::vector<Json> members = ask({"members"}).elements();
  REQUIRE(members.size() == 3);
  for (const Json& row : members) {
    const std::string name = row["name"].text();
    note_address(name, row["address"].text());
    CHECK(row["state"].text() == "up");
    CHECK(run(plain({"run", "--on", name, "--shell", "echo $MESH_MEMBER"})).out == name + "\n");
  }

  CHECK(run(plain({"down"})).code == 0);
  eventually("the members have gone", [] { return background_members().empty(); });
  for (const Json& row : members) keep_port(row["name"].text());

  REQUIRE(run(plain({"up", "-n", "3"})).code == 0);
  CHECK(ask({"members"}).elements().size() == 3);
  CHECK(ask({"jobs"}).elements().size() == 3);
  CHECK(run(plain({"down"})).code == 0);
}

}  // namespace
}  // namespace mesh::test
