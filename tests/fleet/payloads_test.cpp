// Payloads of native programs, from their workers to the fleet's blobs.
#include <filesystem>

#include "story.hpp"

namespace mesh::test::payloads_test {

struct Payloads : Story {
  /// 8 by 8 pixels of three floats, after a header of 32 bytes.
  static constexpr std::int64_t tile_bytes = 32 + 8 * 8 * 12;

  std::string render(const std::string& items, const Words& options = {}) {
    return complete(Words{"--program", example("render"), "--array", items, "--setup",
                          "width=64 height=32 tile=8 samples=1"} +
                    options);
  }

  std::size_t files_in(const std::string& name, const std::string& part) const {
    std::size_t count = 0;
    for (const auto& entry :
         std::filesystem::recursive_directory_iterator(folder(name) + "/" + part)) {
      count += entry.is_regular_file() ? 1 : 0;
    }
    return count;
  }
};

TEST_CASE_FIXTURE(Payloads, "a payload is kept in every mode, and the results show its size") {
  add("a", {"--cpus", "2"});
  for (const char* mode : {"collect", "nonzero", "count"}) {
    CHECK(numbers_of(results(render("1-20", {"--mode", mode})), "payload_bytes") ==
          Numbers(20, tile_bytes));
  }
  CHECK(!results(complete({"--program", example("noop")})).at(0).has("payload_bytes"));
}

TEST_CASE_FIXTURE(Payloads, "thousands of payloads make far fewer blobs, and leave no spool file") {
  add_three();
  const std::string id = render("1-5000");
  CHECK(numbers_of(results(id), "payload_bytes") == Numbers(5000, tile_bytes));
  CHECK(files_in("a", "blobs") < 1000);
  for (const char* name : {"a", "b", "c"}) CHECK(files_in(name, "spool") == 0);
}

TEST_CASE_FIXTURE(Payloads, "a job that is cancelled among its payloads leaves no spool file") {
  add("a", {"--cpus", "2"});
  for (int round = 0; round < 5; ++round) {
    const std::string id =
        submit({"--program", example("render"), "--endless", "--setup", "tile=4 samples=1"});
    eventually("results stand", [&] { return job(id)["done"].number() > 100; });
    output({"cancel", id});
  }
  eventually("the spool is empty", [&] { return files_in("a", "spool") == 0; });
}

TEST_CASE_FIXTURE(Payloads, "a bad setting ends a render, with the word that is wrong") {
  add("a", {"--cpus", "1"});
  const Ended ended = mesh({"run", "--program", example("render"), "--setup", "widht=100"});
  CHECK(ended.code == 1);
  CHECK(mentions(ended.err, "'widht=100' in --setup: there is no such setting"));
}

}  // namespace mesh::test::payloads_test
