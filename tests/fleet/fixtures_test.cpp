// What every release has left in tests/fixtures opens and runs: its folder, backup and programs.
#include <sys/utsname.h>

#include <filesystem>

#include "story.hpp"

namespace mesh::test {
namespace {

/// The folders of the generations whose programs are for this machine.
Words fixture_generations() {
  utsname system{};
  ::uname(&system);
  Words found;
  bool any = false;
  for (const auto& entry : std::filesystem::directory_iterator(MESH_SOURCE "/tests/fixtures")) {
    if (!entry.is_directory()) continue;
    any = true;
    if (std::filesystem::exists(entry.path() / std::data(system.machine)))
      found.push_back(entry.path());
  }
  REQUIRE(any);
  if (found.empty()) MESSAGE("skipped: no fixture was made on this kind of CPU");
  return found;
}

class Fixtures : public Story {
 public:
  /// The fixtures' work is root's, so any other user is root in a namespace of the member's own.
  bool start_as_root(const std::string& name, const Words& flags) {
    const Words wrapper = ::geteuid() == 0 ? Words{} : Words{"unshare", "--map-root-user"};
    if (test::run({.argv = wrapper + Words{"true"}}).code != 0) {
      MESSAGE("skipped: this user may not make a user namespace");
      return false;
    }
    Launch launch = member_launch(name, flags);
    launch.argv = wrapper + launch.argv;
    start(name, launch);
    await_leader();
    return true;
  }

  /// What tests/fixtures/generate has done.
  void check_state() {
    CHECK(numbers_of(results("1"), "result") == Numbers{0, 1, 7, 2, 5, 8, 16, 3, 19, 6});
    CHECK(output({"logs", "2", "--item", "1"}) == "out 1\n");
    CHECK(output({"logs", "2", "--item", "1", "--stderr"}) == "err 1\n");
    CHECK(numbers_of(results("2", {"--failed"}), "item") == Numbers{2});
    CHECK((output({"logs", "3"}) == shell("seq 5000").out));
    output({"fetch", "4", "--out", "fetched"});
    CHECK(read("fetched/made.txt") == "sent\n");
    CHECK(mentions(output({"policy", "show"}), "everyday"));
    CHECK(mentions(output({"usage", "--json"}), "everyday"));

    CHECK(mentions(output({"logs", "8"}), "rank\n"));
    CHECK(json({"jobs"}).elements().size() == 269);
    CHECK(submit({"--key", "key10", "--", "true"}) == "10");
    CHECK(mentions(output({"events"}), "cordon"));

    for (const char* id : {"5", "6"}) CHECK(job(id)["state"].text() == "held");
    output({"release", "5", "6", "9"});
    output({"add", "7", "second", "--close"});
    output({"wait", "5", "6", "7", "9"});
    CHECK(output({"logs", "5"}) == "red sent\ngreen sent\n");
    CHECK(numbers_of(results("6"), "result") == Numbers{111});
    CHECK(output({"logs", "7"}) == "first\nsecond\n");
    CHECK(output({"logs", "9"}) == "large");
    CHECK(submit({"--hold", "--", "true"}) == "270");
    eventually("the service answers", [&] { return mesh({"call", "tally", "get"}).code == 0; });
    CHECK(output({"call", "tally", "add", "1"}) == "43\n");
  }
};

TEST_CASE("the state folder of every release opens, and its work goes on" *
          doctest::test_suite("needs-namespaces")) {
  for (const std::string& generation : fixture_generations()) {
    CAPTURE(generation);
    Fixtures fleet;
    std::filesystem::create_directory(fleet.folder("old"));
    REQUIRE(run({.argv = {"tar", "-xzf", generation + "/state.tar.gz", "-C", fleet.folder("old")}})
                .code == 0);
    if (fleet.start_as_root("old", {})) fleet.check_state();
  }
}

TEST_CASE("the backup of every release is restored, and its work goes on" *
          doctest::test_suite("needs-namespaces")) {
  for (const std::string& generation : fixture_generations()) {
    CAPTURE(generation);
    Fixtures fleet;
    if (fleet.start_as_root("new", {"--restore", generation + "/fleet.backup", "--cpus", "2"}))
      fleet.check_state();
  }
}

TEST_CASE_FIXTURE(Story, "the programs that were built with every release's SDK run") {
  utsname system{};
  ::uname(&system);
  add("a", {"--cpus", "2"});
  for (const std::string& generation : fixture_generations()) {
    const std::string programs = generation + "/" + std::data(system.machine);
    CAPTURE(programs);
    const std::string id = complete({"-a", "26-27", "--program", programs + "/collatz.so"});
    CHECK(numbers_of(results(id), "result") == Numbers{10, 111});
    output({"deploy", "tally", "--program", programs + "/counter.so"});
    CHECK(output({"call", "tally", "add", "5"}) == "5\n");
    output({"undeploy", "tally", "--purge"});
    const auto heat = [&](const std::string& program) {
      return output({"run", "-n", "2", "--program", program, "--setup", "steps=3"});
    };
    CHECK(heat(programs + "/heat.so") == heat(example("heat")));
  }
}

}  // namespace
}  // namespace mesh::test
