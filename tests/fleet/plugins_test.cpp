// Plugins, from `mesh policy apply` to `mesh explain`.
#include <linux/keyctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "story.hpp"

namespace mesh::test {
namespace {

struct PluginStory : Story {
  void apply(const std::string& file, const std::string& more = {}) {
    write("policy.toml", "[plugins.site]\nfile = \"" + file + "\"\n" + more);
    output({"policy", "apply", "policy.toml"});
  }
};

TEST_CASE_FIXTURE(PluginStory, "the example steers work to its owner's host, under any leader") {
  add("a", {"--cpus", "2", "--label", "owner=optics"});
  add("b", {"--cpus", "2", "--label", "owner=genes"});
  add("c", {"--cpus", "2", "--label", "owner=optics"});
  await_voters(3);
  apply(example("owners"), "deadline = \"30s\"\n");
  CHECK(output({"run", "--project", "genes", "--", "printenv", "MESH_MEMBER"}) == "b\n");

  const std::string id = submit({"--project", "maths", "--cpus", "2", "--shell", note_start});
  const std::string verdict = "plugin site: it belongs to genes, and a guest's item may have 1";
  await_explanation(id, verdict);
  kill(await_leader());
  await_leader();
  await_explanation(id, verdict);
  CHECK(starts().empty());

  apply(example("owners"), "deadline = \"30s\"\nsetup = \"2\"\n");
  output({"wait", id});
}

TEST_CASE_FIXTURE(PluginStory, "a plugin sees needs and members, also new ones, and is not root") {
  add("a", {"--cpus", "3", "--resource", "scratch=4"});
  apply(test_program("moody"), "deadline = \"30s\"\n[resources]\nscratch = { b = 8 }\n");
  const std::string id = submit({"--cpus", "2", "--resource", "scratch=0.5", "--", "true"});
  await_explanation(id, "as a user, 2 of 3 CPUs and 0.5 of 4 scratch on a in default");
  add("b", {"--cpus", "5"});
  await_explanation(id, "as a user, 2 of 5 CPUs and 0.5 of 8 scratch on b in default");

  write("policy.toml", "[resources]\nscratch = { b = 8 }\n");
  output({"policy", "apply", "policy.toml"});
  output({"wait", id});
}

TEST_CASE_FIXTURE(PluginStory, "a plugin has neither the member's environment nor root's keyring") {
  const long keyring = ::syscall(SYS_keyctl, KEYCTL_JOIN_SESSION_KEYRING, nullptr);
  add("a", {"--cpus", "1"}, {"env", "MESH_TEST_SECRET=1"});
  apply(test_program("moody"), "deadline = \"30s\"\n");
  const std::string id = submit({"--project", "nosy", "--", "true"});
  await_explanation(id, " secret, in keyring ");
  const std::string seen = output({"explain", id});
  CHECK(mentions(seen, "sees no secret"));
  if (::geteuid() != 0 || keyring < 0) {
    MESSAGE("the keyring is not compared: that needs root, and a kernel that gives out keyrings");
    return;
  }
  CHECK_FALSE(mentions(seen, "keyring " + std::to_string(keyring) + "."));
}

TEST_CASE_FIXTURE(PluginStory, "a faulty plugin stops no work, and explain says what it did") {
  add("a", {"--cpus", "8"});
  std::size_t running = 0;
  const auto check_trouble = [&](const std::string& mood, const std::string& words) {
    const std::string id = submit({"--project", mood, "--shell", held});
    await_explanation(id, words);
    await_starts(++running);
    output({"cancel", id});
  };
  apply(test_program("moody"), "deadline = \"30s\"\n");
  check_trouble("crash", "killed by SIGABRT (Aborted); it last printed: farewell");
  check_trouble("nonsense", "gave the score 7");
  apply(test_program("moody"), "deadline = \"100ms\"\n");
  check_trouble("hang", "plugin site passed its deadline of 100ms");
  apply(test_program("moody"), "setup = \"no licence\"\n");
  check_trouble("calm", "plugin site cannot be loaded: its setup failed: no licence");
}

}  // namespace
}  // namespace mesh::test
