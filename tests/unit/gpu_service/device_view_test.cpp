// A view in device memory, on the driver's double: its rounds, its checkpoints and its faults.
#include <sys/stat.h>

#include <filesystem>
#include <thread>

#include "../exec/runner_bench.hpp"
#include "base/files.hpp"
#include "gpu_double/fake_gpus.hpp"

namespace mesh::test {
namespace {

constexpr std::uint64_t mib = 1U << 20U;
constexpr std::uint64_t page = 4096;

bool holds(const std::string& text, std::string_view words) {
  INFO(text);
  return text.find(words) != std::string::npos;
}

struct OnCard : RunnerBench {
  OnCard() {
    use_program(MESH_TEST_PROGRAMS "/card_probe.so");
    spec.device_view = true;
    for (const std::string& variable : gpus.environment()) work.env.push_back(variable);
    start.gpus = {FakeGpus::uuid(1)};
    start.hide_other_gpus = true;
  }

  void resize(std::uint64_t bytes) { call(fmt::format("resize {}", bytes)); }
  void poke(std::uint64_t offset, int value) { call(fmt::format("poke {} {}", offset, value)); }

  msg::RunnerFailed failure_to_load() {
    spawn();
    return failure();
  }

  FakeGpus gpus{state.path(), {{"cards", "2"}}};
};

/// A running source, which is the present instance, and a target on another card.
struct CardMove : OnCard {
  CardMove() {
    load(msg::Origin::move);
    target = key;
    start.gpus = {FakeGpus::uuid(0)};
    launch();
  }

  msg::RunnerRoundBegun round(bool first = false) { return copy_round(key, target, first); }

  msg::RunnerRoundBegun finish() {
    const std::string hash = call("hash");
    const msg::RunnerRoundBegun last = hand_over(target, false);
    CHECK(call("hash") == hash);
    return last;
  }

  /// Waits until the files of views take no memory, and says whether that came about.
  static bool files_become_empty() {
    for (int look = 0; look < 6000; ++look) {
      blkcnt_t blocks = 0;
      for (const auto& entry : std::filesystem::directory_iterator("/proc/self/fd")) {
        std::error_code error;
        struct stat status {};
        const std::string name = std::filesystem::read_symlink(entry, error);
        if (holds(name, "mesh-view") && ::stat(entry.path().c_str(), &status) == 0) {
          blocks += status.st_blocks;
        }
      }
      if (blocks == 0) return true;
      std::this_thread::sleep_for(10ms);
    }
    return false;
  }

  std::uint64_t target = 0;
};

TEST_CASE_FIXTURE(CardMove, "a later round of a device view holds only its changed pages") {
  CHECK(gpus.users(0).size() == 1);
  CHECK(gpus.users(1).size() == 1);
  resize(8 * mib + 5);
  call("stripe 100000");
  CHECK(round(true).bytes == 8 * mib + 5);
  call("hash");
  CHECK(round().chunks == 0);
  poke(0, 7);
  poke(3 * mib + 1, 2);
  CHECK(round().bytes == 2 * page);
  poke(0, 3);
  poke(8 * mib + 4, 4);
  CHECK(finish().bytes == page + 5);
  CHECK(gpus.users(0).empty());
  CHECK(files_become_empty());
}

TEST_CASE_FIXTURE(CardMove,
                  "a device view may grow and shrink between rounds, and grows by zeros") {
  resize(3 * mib);
  const std::string zeros = call("hash");
  CHECK(zeros == std::to_string(std::hash<std::string>{}(std::string(3 * mib, '\0'))));
  call("stripe 1");
  round(true);
  resize(mib + 10);
  resize(4 * mib);
  poke(4 * mib - 1, 9);
  round();
  SUBCASE("and end larger") {
    resize(32 * mib + 3);
    poke(32 * mib + 2, 1);
    CHECK(try_call(fmt::format("resize {}", 32 * mib + 4)).refused);
    finish();
  }
  SUBCASE("and end empty") {
    resize(0);
    finish();
    resize(3 * mib);
    CHECK(call("hash") == zeros);
  }
}

TEST_CASE_FIXTURE(CardMove, "a device view that changes while it is gathered arrives whole") {
  resize(16 * mib);
  call("steps");
  round(true);
  round();
  freeze();
  const msg::RunnerRoundBegun last = round();
  CHECK(last.bytes <= 2 * page);
  const auto saved = [&] {
    const auto content = read_file(expect<msg::RunnerSaved>(msg::RunnerSave{}).path, SIZE_MAX);
    // Its first word, and the one that flips; checksums lie between the MiB.
    const std::size_t first = content->size() - 16 * (mib + 4);
    return content->substr(first, 8).append(*content, first + 8 * (mib + 4), 8);
  };
  const std::string before = saved();
  CHECK(before != std::string(16, '\0'));
  key = target;
  expect<msg::RunnerLoaded>(msg::RunnerRestore{.view_bytes = last.view_bytes});
  CHECK(saved() == before);
}

TEST_CASE_FIXTURE(CardMove, "a device view that is put back goes on, and can move again") {
  resize(5 * mib);
  call("stripe 999");
  round(true);
  freeze();
  round();
  tell(msg::RunnerRoundsOver{});
  run();
  const std::uint64_t source = std::exchange(key, target);
  end();
  CHECK(files_become_empty());
  load(msg::Origin::move);
  target = std::exchange(key, source);
  poke(mib, 77);
  CHECK(round(true).bytes == 5 * mib);
  CHECK(finish().bytes == 0);
}

TEST_CASE_FIXTURE(OnCard, "a device view starts again from its checkpoint") {
  launch();
  resize(3 * mib + 1);
  poke(2 * mib, 5);
  const std::string hash = call("hash");
  freeze();
  start.checkpoint = expect<msg::RunnerSaved>(msg::RunnerSave{}).path;
  end();
  load(msg::Origin::checkpoint);
  run();
  CHECK(call("hash") == hash);
}

TEST_CASE_FIXTURE(OnCard, "a kernel's fault is a crash in the call that launched it") {
  launch();
  CHECK(holds(call("launch missing 1"), "no kernel missing"));
  CHECK(holds(call("launch counter_add 99999"), "99999 threads"));
  tell(msg::RunnerCall{.call = 77, .bytes = to_bytes(as_bytes("fault"))});
  const msg::RunnerFailed failed = failure();
  CHECK(failed.trouble == msg::Trouble::crashed);
  CHECK(failed.call == 77);
  CHECK(holds(failed.why, "ILLEGAL_ADDRESS"));
  CHECK(gpus.users(1).empty());
}

TEST_CASE_FIXTURE(OnCard, "a GPU service that cannot start says whether it ever could") {
  std::pair<msg::Trouble, std::string> expected;
  SUBCASE("on a card without room") {
    gpus.set("memory", "1000000");
    expected = {msg::Trouble::failed, "cannot hold a view of up to 32"};
  }
  SUBCASE("on a card that is too old") {
    gpus.set("capability", "61");
    expected = {msg::Trouble::unsupported, "cannot run on this GPU"};
  }
  SUBCASE("on a card that has gone") {
    gpus.set("cards", "1");
    expected = {msg::Trouble::failed, "no card"};
  }
  SUBCASE("without the kernel that finds changes") {
    use_program(MESH_TEST_PROGRAMS "/without_scan.so");
    expected = {msg::Trouble::unsupported, "mesh/gpu_view.h"};
  }
  SUBCASE("with a fault in its start") {
    work.setup = "fault";
    expected = {msg::Trouble::failed, "ILLEGAL_ADDRESS"};
  }
  const msg::RunnerFailed failed = failure_to_load();
  CHECK(failed.trouble == expected.first);
  CHECK_MESSAGE(holds(failed.why, expected.second), failed.why);
}

}  // namespace
}  // namespace mesh::test
