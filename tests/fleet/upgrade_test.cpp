// Programs that are replaced under running members, and folders that a newer mesh has written.
#include <filesystem>

#include "story.hpp"

namespace mesh::test {
namespace {

class Upgrades : public Story {
 public:
  Upgrades() {
    std::filesystem::create_directory(scratch() / "bin");
    install("mesh-node", content_of(built("bin/mesh-node")));
    install("mesh-worker", content_of(built("bin/mesh-worker")));
  }

  /// As a package does it: a new file takes the name.
  void install(const std::string& name, const std::string& content) {
    const std::string draft = scratch().write("bin/draft", content);
    std::filesystem::permissions(draft, std::filesystem::perms::owner_all);
    std::filesystem::rename(draft, scratch() / ("bin/" + name));
  }

  void start_installed(const std::string& name, const Words& flags = {}) {
    Launch launch = member_launch(name, flags);
    launch.argv.front() = scratch() / "bin/mesh-node";
    start(name, launch);
    await_leader();
    await_member(name, "up");
  }

  /// Every name, size and time, and the content of the files.
  std::string picture_of(const std::string& name) {
    const Ended listed = shell("cd members/" + name +
                               " && ls -laR --full-time . && find . -type f -exec cksum {} +");
    REQUIRE(listed.code == 0);
    return listed.out;
  }
};

TEST_CASE_FIXTURE(Upgrades, "members are upgraded one at a time while a job runs") {
  start_installed("a", {"--cpus", "1"});
  for (const char* name : {"b", "c"}) start_installed(name, {"--cpus", "1", "--join", invite()});
  await_voters(3);
  const std::string id = submit({"-a", "1-6", "--shell", held + "echo {}"});
  await_starts(3);
  install("mesh-node", content_of(built("bin/mesh-node")));
  install("mesh-worker", content_of(built("bin/mesh-worker")));

  const std::string version = lines_of(output({"--version"})).at(0);
  for (const std::string name : {"c", "b", "a"}) {
    output({"drain", name, "--evict-after", "0s"});
    CHECK(stop(name) == 0);
    await_leader();
    await_member(name, "lost");
    const std::vector<Json> rows = json({"versions"}).elements();
    REQUIRE(rows.size() == 3);
    for (const Json& row : rows) {
      CHECK(row["version"].is_null() == (row["name"].text() == name));
      if (!row["version"].is_null()) CHECK("mesh " + row["version"].text() == version);
    }
    Launch launch = member_launch(name);
    launch.argv.front() = scratch() / "bin/mesh-node";
    start(name, launch);
    output({"uncordon", name});
    await_member(name, "up");
  }
  open_gate();
  output({"wait", id});
  CHECK(output({"logs", id}) == "1\n2\n3\n4\n5\n6\n");
}

TEST_CASE_FIXTURE(Upgrades, "a member keeps its own worker, and another one says what to do") {
  start_installed("a", {"--cpus", "1"});
  // To the worker, this is a member of another version.
  install("mesh-worker", "#!/bin/sh\nexec '" + built("bin/mesh-worker") + "' --protocol=0\n");
  CHECK(output({"run", "--shell", "echo ran; cat /proc/$PPID/comm"}) == "ran\nmesh-worker\n");

  CHECK(stop("a") == 0);
  start_installed("a");
  const std::string id = submit({"--", "true"});
  await_explanation(id, "version 1 of the workers' protocol, and the member version 0");
}

TEST_CASE_FIXTURE(Upgrades, "a folder with a newer database is refused and left as it is") {
  add("a", {"--cpus", "1"});
  const std::string token = invite();
  complete({"--", "true"});
  CHECK(stop("a") == 0);
  std::string database = read("members/a/state.db");
  // The last byte of SQLite's user_version.
  constexpr std::size_t format_at = 63;
  REQUIRE(database.at(format_at) == 1);
  database[format_at] = 2;
  write("members/a/state.db", database);
  write("members/a/spool/left", "by the newer member");

  const auto check_untouched = [&](const Words& flags) {
    const std::string before = picture_of("a");
    const Ended ended = run(member_launch("a", flags));
    CHECK(ended.code == 1);
    CHECK(mentions(ended.err, "state.db has format 2, and this mesh reads 1; use the newer mesh"));
    CHECK(picture_of("a") == before);
  };
  check_untouched({});
  check_untouched({"--recover"});
  check_untouched({"--join", token});
  // Without its identity a folder's state would be moved aside.
  std::filesystem::remove(folder("a") + "/identity");
  check_untouched({});
}

}  // namespace
}  // namespace mesh::test
