// Two real Unix users on members that run as root, and what each can do to the other.
#include <pwd.h>
#include <sys/stat.h>
#include <unistd.h>

#include <filesystem>

#include "story.hpp"

namespace mesh::test {
namespace {

// Accounts that every Debian host has.
const std::string ann = "daemon";
const std::string bob = "bin";

bool can_act_as_others() {
  const bool can =
      ::geteuid() == 0 && ::getpwnam(ann.c_str()) != nullptr && ::getpwnam(bob.c_str()) != nullptr;
  if (!can) MESSAGE("skipped: only root can act as the users daemon and bin");
  return can;
}

Words becoming(const std::string& user) {
  const passwd* entry = ::getpwnam(user.c_str());
  return {"setpriv", "--reuid=" + std::to_string(entry->pw_uid),
          "--regid=" + std::to_string(entry->pw_gid), "--clear-groups"};
}

class Lab : public Story {
 public:
  /// The build folder may be out of the users' reach, so they run copies.
  Lab() {
    ::chmod(scratch().path().c_str(), 01777);
    ::chmod(folder("").c_str(), 01777);
    ::chmod((scratch() / "gate").c_str(), 0666);
    for (const std::string name : {"bin/mesh", "examples/counter.so"}) copy_in(name);
  }

  std::string copy_in(const std::string& name) const {
    const std::string copy = scratch() / name.substr(name.find('/') + 1);
    std::filesystem::copy_file(built(name), copy);
    ::chmod(copy.c_str(), 0755);
    return copy;
  }

  Launch launch_as(const std::string& user, const Words& arguments, const std::string& via = "a") {
    Launch launch = client(arguments, via);
    launch.argv = becoming(user) + Words{scratch() / "mesh"} + arguments;
    launch.env.push_back("PASSWORD=secret-of-" + user);
    launch.env.emplace_back("MESH_AUTOSTART=1");
    return launch;
  }

  Ended as(const std::string& user, const Words& arguments, const std::string& via = "a") {
    return run(launch_as(user, arguments, via));
  }

  std::string output_as(const std::string& user, const Words& arguments,
                        const std::string& via = "a") {
    const Ended ended = as(user, arguments, via);
    REQUIRE_MESSAGE(ended.code == 0, ended.err);
    return ended.out;
  }

  std::string submit_as(const std::string& user, const Words& arguments) {
    return lines_of(output_as(user, Words{"submit"} + arguments)).at(0);
  }

  void check_denied(const Ended& ended, const std::string& words) {
    CAPTURE(ended.err);
    CHECK(ended.code == 1);
    CHECK(mentions(ended.err, words));
    CHECK(!mentions(ended.out + ended.err, "secret"));
  }

  /// Its first item has ended with a large output, and its second waits at the gate.
  std::string start_secret_job() {
    write("tell", "echo $PASSWORD; seq 100000; [ $MESH_ITEM = 1 ] || " + wait_at_gate);
    const std::string id = submit_as(ann, {"-a", "1-2", "--", "sh", "tell"});
    eventually("both items have printed", [&] {
      return occurrences(as(ann, {"logs", id}).out, "secret-of-" + ann) == 2;
    });
    return id;
  }
};

TEST_SUITE("needs-root") {
  TEST_CASE("a user sees that another's job is there, and can neither read nor change it") {
    if (!can_act_as_others()) return;
    Lab lab;
    lab.add("a", {"--cpus", "1"});
    lab.add("b", {"--cpus", "1"});
    const std::string id = lab.start_secret_job();
    CHECK(Json::parse(lab.output_as(bob, {"status", "--json"}))["user"].text() == bob);

    for (const std::string via : {"a", "b"}) {
      for (const std::string verb : {"logs", "results", "fetch", "cancel", "retry", "forget"}) {
        CAPTURE(verb);
        lab.check_denied(lab.as(bob, {verb, id}, via), "belongs to " + ann);
      }
      CHECK(lab.as(bob, {"results", id, "--csv"}, via).out.empty());
      lab.check_denied(lab.as(bob, {"modify", id, "--forget-after", "1s"}, via),
                       "belongs to " + ann);
      for (const Words& view : {Words{"jobs"}, Words{"job", id}, Words{"explain", id}}) {
        const std::string shown = lab.output_as(bob, view + Words{"--json"}, via);
        CHECK(mentions(shown, "running"));
        CHECK(!mentions(shown, "secret"));
      }
    }
    CHECK(lab.job(id)["state"].text() == "running");
    CHECK(mentions(lab.output({"logs", id}), "secret"));
    lab.output_as(ann, {"cancel", id}, "b");
    lab.await_job(id, "cancelled");
    lab.output_as(ann, {"forget", id});
  }

  TEST_CASE("each user's work runs as that user, whatever their environment says") {
    if (!can_act_as_others()) return;
    Lab lab;
    lab.add("a", {"--cpus", "1"});
    CHECK(lab.output_as(ann, {"run", "--", "id", "-un"}) == ann + "\n");
    Launch posing = lab.launch_as(bob, {"run", "--", "id", "-un"});
    posing.env = posing.env + Words{"USER=" + ann, "LOGNAME=" + ann};
    CHECK(lab.run(posing).out == bob + "\n");
  }

  TEST_CASE("with no leader, a replica still keeps a job's output from others") {
    if (!can_act_as_others()) return;
    Lab lab;
    lab.add_three();
    const std::string id = lab.submit_as(ann, {"--", "printenv", "PASSWORD"});
    lab.output_as(ann, {"wait", id});
    const std::int64_t commit = lab.json({"status"}, lab.await_leader())["commit"].number();
    eventually("a has caught up",
               [&] { return lab.json({"status"}, "a")["commit"].number() >= commit; });
    lab.kill("b");
    lab.kill("c");
    eventually("a's reads are stale",
               [&] { return mentions(lab.mesh({"jobs"}, "a").err, "stale"); });
    CHECK(lab.output_as(ann, {"logs", id}) == "secret-of-" + ann + "\n");
    const Ended stranger = lab.as(bob, {"logs", id});
    CHECK(stranger.code != 0);
    CHECK(mentions(stranger.err, "belongs to " + ann));
    CHECK(stranger.out.empty());
  }

  TEST_CASE("a service is its owner's to call, read, replace and move") {
    if (!can_act_as_others()) return;
    Lab lab;
    lab.add("a", {"--cpus", "1"});
    lab.output_as(ann, {"deploy", "tally", "--program", "counter.so"});
    CHECK(lab.output_as(ann, {"call", "tally", "add", "2"}) == "2\n");
    for (const Words& command :
         {Words{"call", "tally", "add", "5"}, Words{"logs", "tally"}, Words{"undeploy", "tally"},
          Words{"move", "tally", "--to", "a"}, Words{"pin", "tally", "a"}, Words{"unpin", "tally"},
          Words{"forward", "tally", "0"}, Words{"deploy", "tally", "--program", "counter.so"}}) {
      CAPTURE(command);
      lab.check_denied(lab.as(bob, command), "belongs to " + ann);
    }
    CHECK(Json::parse(lab.output_as(bob, {"services", "--json"})).elements().at(0)["user"].text() ==
          ann);
    CHECK(lab.output_as(ann, {"call", "tally", "get"}) == "2\n");
    lab.output_as(ann, {"logs", "tally"});
    lab.output({"undeploy", "tally", "--purge"});
  }

  TEST_CASE("the policy's administrators manage the fleet and its work, and read nobody's output") {
    if (!can_act_as_others()) return;
    Lab lab;
    lab.add("a", {"--cpus", "2"});
    const std::string id = lab.start_secret_job();
    lab.write("lab.toml", "administrators = [\"" + bob + "\"]\n");
    const std::vector<Words> managing{{"cordon", "a"},           {"uncordon", "a"},
                                      {"sched", "pause"},        {"invite", "--worker"},
                                      {"shell", "-c", "actors"}, {"policy", "apply", "lab.toml"}};
    lab.output({"policy", "apply", "lab.toml"});
    lab.write("lab.toml", "administrators = [\"" + bob + "\", \"games\"]\n");
    for (const Words& command : managing) {
      CAPTURE(command);
      lab.check_denied(lab.as(ann, command), "only an administrator");
      lab.output_as(bob, command);
    }
    lab.write("lab.toml", "[[guests]]\nusers = \"" + bob + "\"\n");
    lab.check_denied(lab.as(bob, {"policy", "apply", "lab.toml"}), "change the policy's guests");
    lab.check_denied(lab.as(bob, {"invite"}), "can act as any user");
    lab.check_denied(lab.as(bob, {"invite", "--worker", "--for", ann}), "can act as " + ann);
    lab.check_denied(lab.as(bob, {"logs", id}), "belongs to " + ann);
    lab.output_as(bob, {"cancel", id});
    lab.await_job(id, "cancelled");
  }

  TEST_CASE("a worker speaks for the user that it was invited for, even when root asks there") {
    if (!can_act_as_others()) return;
    Lab lab;
    lab.add("a", {"--cpus", "2"});
    const std::string token = lines_of(lab.output({"invite", "--worker", "--for", bob})).at(0);
    lab.start("w", lab.member_launch("w", {"--cpus", "0", "--join", token}));
    lab.await_member("w", "up");
    const std::string id = lab.start_secret_job();
    for (const std::string verb : {"logs", "results", "cancel"}) {
      lab.check_denied(lab.mesh({verb, id}, "w"), "speaks only for " + bob);
    }
    lab.check_denied(lab.as(ann, {"jobs"}, "w"), "speaks only for " + bob);
    lab.check_denied(lab.mesh({"shell", "a", "-c", "actors"}, "w"), "worker");
    lab.open_gate();
    CHECK(lab.output({"run", "--", "id", "-un"}, "w") == bob + "\n");
  }

  TEST_CASE("of root's state folder, other users reach the socket and nothing else") {
    if (!can_act_as_others()) return;
    Lab lab;
    lab.add("a", {"--cpus", "2", "--trace"});
    lab.start_secret_job();
    Words paths;
    for (const auto& entry : std::filesystem::recursive_directory_iterator(lab.folder("a"))) {
      if (entry.is_regular_file()) paths.push_back(entry.path());
    }
    REQUIRE(paths.size() > 4);
    const std::string readable = R"(for f; do [ -r "$f" -o -w "$f" ] && echo "$f"; done; true)";
    CHECK(lab.run({.argv = becoming(bob) + Words{"sh", "-c", readable, "sh"} + paths}).out == "");
    lab.check_denied(lab.as(bob, {"down"}), "another user's");
    lab.check_denied(lab.as(bob, {"up"}), "another user's");
  }

  TEST_CASE("a member that is not root is sent nothing by other users, and serves root") {
    if (!can_act_as_others()) return;
    Lab lab;
    lab.copy_in("bin/mesh-worker");
    Launch member = lab.member_launch("a", {"--cpus", "1"});
    member.argv.front() = lab.copy_in("bin/mesh-node");
    member.argv = becoming(ann) + member.argv;
    lab.start("a", member);
    // With every permission open, only the look at the peer is left to refuse.
    ::chmod(lab.folder("a").c_str(), 0755);
    lab.check_denied(lab.as(bob, {"submit", "--", "true"}), "runs as " + ann);
    CHECK(lab.json({"jobs"}).elements().empty());
    CHECK(lab.output_as(ann, {"run", "--", "id", "-un"}) == ann + "\n");
  }
}

}  // namespace
}  // namespace mesh::test
