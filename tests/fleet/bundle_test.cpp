// The archive of tools/bundle, unpacked far from the build.
#include <fmt/core.h>

#include <filesystem>

#include "story.hpp"

namespace mesh::test {
namespace {

namespace fs = std::filesystem;

struct Bundling : Story {
  Ended bundle(const Words& arguments) {
    const std::string script = fs::path(__FILE__).is_absolute() ? __FILE__ : built(__FILE__);
    const fs::path tool = fs::path(script).parent_path() / "../../tools/bundle";
    return Process({.argv = Words{tool} + arguments, .cwd = scratch().path()}).wait(5 * patience);
  }

  /// The path of each library that the loader finds for a file.
  std::map<std::string, std::string> libraries_of(const std::string& file) {
    const Ended listed = run({.argv = {"ldd", file}, .env = {"LD_LIBRARY_PATH="}});
    std::map<std::string, std::string> paths;
    for (const std::string& line : lines_of(listed.out)) {
      const std::size_t arrow = line.find(" => ");
      if (arrow == std::string::npos) continue;
      paths[line.substr(1, arrow - 1)] = line.substr(arrow + 4, line.rfind(" (") - arrow - 4);
    }
    return paths;
  }
};

bool is_the_hosts(const std::string& library) {
  const std::string name = library.substr(0, library.find(".so"));
  return mentions(" libc libm libdl librt libpthread libstdc++ libgcc_s ", " " + name + " ");
}

#ifdef __SANITIZE_ADDRESS__
constexpr const char* limit_mib = "4000";
#else
constexpr const char* limit_mib = "40";
#endif

TEST_CASE_FIXTURE(Bundling, "a bundle runs a job from any folder, on its own libraries") {
  const Ended made = bundle({"--from", built(""), "--limit", limit_mib, "made.tar.gz"});
  REQUIRE_MESSAGE(made.code == 0, made.err);
  REQUIRE(shell("tar -xf made.tar.gz && mv mesh 'far away'").code == 0);
  const std::string root = scratch() / "far away";

  std::size_t own = 0;
  for (const auto& entry : fs::recursive_directory_iterator(root)) {
    const std::string file = entry.path();
    const std::string name = entry.path().filename();
    CAPTURE(file);
    CHECK_FALSE((name.starts_with("libcuda") || name.starts_with("libnv") || name == "libc.so.6"));
    const std::string folder = entry.path().parent_path().filename();
    if (!entry.is_regular_file() || (folder != "bin" && folder != "lib")) continue;
    for (const auto& [library, path] : libraries_of(file)) {
      CAPTURE(path);
      CHECK(path.starts_with(root) != is_the_hosts(library));
      own += path.starts_with(root) ? 1 : 0;
    }
  }
  CHECK(own > 10);
  for (const char* name : {"lib/libedit.so.2", "sdk/include/mesh/gpu.h", "bin/mesh-selftest"}) {
    CHECK_MESSAGE(fs::exists(root + "/" + name), name);
  }
  CHECK(fs::exists(root + "/examples/collatz.fatbin") ==
        fs::exists(built("examples/collatz.fatbin")));

  Launch member = member_launch("a", {"--cpus", "1"});
  member.argv.front() = root + "/bin/mesh-node";
  start("a", member);
  const auto from_bundle = [&](const Words& arguments) {
    Launch launch = client(arguments);
    launch.argv.front() = root + "/bin/mesh";
    const Ended ended = run(launch);
    REQUIRE_MESSAGE(ended.code == 0, ended.err);
    return ended.out;
  };
  from_bundle({"run", "-a", "27", "--program", root + "/examples/collatz.so"});
  CHECK(results("1").at(0)["result"].number() == 111);
  CHECK(mentions(content_of(fmt::format("/proc/{}/maps", process("a").pid())),
                 root + "/lib/libsqlite3"));
  CHECK_FALSE(mentions(from_bundle({"run", "--", "env"}), "far away"));
}

TEST_CASE_FIXTURE(Bundling, "a bundle that is too large, or has nothing to pack, is not written") {
  const Ended large = bundle({"--from", built(""), "--limit", "1", "made.tar.gz"});
  CHECK(large.code == 1);
  CHECK(mentions(large.err, "must be under 1 MiB"));
  const Ended empty = bundle({"--from", scratch().path(), "made.tar.gz"});
  CHECK(empty.code == 2);
  CHECK(mentions(empty.err, "bin/mesh is missing"));
  CHECK_FALSE(fs::exists(scratch() / "made.tar.gz"));
}

}  // namespace
}  // namespace mesh::test
