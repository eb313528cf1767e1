// A program's view on its way: rounds of copying, and checkpoints.
#include "base/checksum.hpp"
#include "base/files.hpp"
#include "base/random.hpp"
#include "runner_bench.hpp"

namespace mesh::test::program_view_test {

constexpr std::uint64_t mib = 1U << 20U;

/// A running source, which is the present instance, and a target that awaits its view.
struct Move : RunnerBench {
  Move() {
    use_program(MESH_TEST_PROGRAMS "/quirks.so");
    SUBCASE("tracked by the kernel, where it can") {}
    SUBCASE("tracked by faults") {
      work.env.emplace_back("MESH_TRACK_CHANGES=mprotect");
    }
    load(msg::Origin::move);
    target = key;
    launch();
  }

  msg::RunnerRoundBegun round(bool first = false) { return copy_round(key, target, first); }
  void resize(std::uint64_t bytes) { call(fmt::format("resize {}", bytes)); }
  void poke(std::uint64_t offset, int value) { call(fmt::format("poke {} {}", offset, value)); }

  msg::RunnerRoundBegun finish() {
    const std::string hash = call("hash");
    const msg::RunnerRoundBegun last = hand_over(target, false);
    CHECK(call("hash") == hash);
    return last;
  }

  std::uint64_t target = 0;
  const std::uint64_t page = static_cast<std::uint64_t>(::sysconf(_SC_PAGESIZE));
};

struct Saved : RunnerBench {
  Saved() {
    use_program(MESH_EXAMPLES "/counter.so");
    launch();
    call("add 5");
    call("fill 2500K");
    digest = call("digest");
    freeze();
    start.checkpoint = expect<msg::RunnerSaved>(msg::RunnerSave{.traffic = {1, 2, 3}}).path;
    content = *read_file(start.checkpoint, SIZE_MAX);
  }

  std::string digest;
  std::string content;
};

TEST_CASE("a long checksum is that of its bytes one by one") {
  Random random(1);
  Bytes bytes(10007);
  for (std::uint8_t& byte : bytes) byte = static_cast<std::uint8_t>(random.next());
  std::uint32_t sum = 7;
  for (const std::uint8_t& byte : bytes) sum = crc32c({&byte, 1}, sum);
  CHECK(crc32c(bytes, 7) == sum);
}

TEST_CASE_FIXTURE(Move, "a later round holds only the pages that have changed") {
  resize(8 * mib + 5);
  call("stripe 100000");
  const msg::RunnerRoundBegun first = round(true);
  CHECK(first.chunks == 9);
  CHECK(first.bytes == 8 * mib + 5);
  call("hash");
  CHECK(round().chunks == 0);
  poke(0, 1);
  poke(3 * mib + 1, 2);
  CHECK(round().bytes == 2 * page);
  poke(0, 3);
  poke(8 * mib + 4, 4);
  CHECK(finish().bytes == page + 5);
  CHECK(call("history") == "restored");
}

TEST_CASE_FIXTURE(Move, "a view may grow and shrink between rounds") {
  resize(3 * mib);
  call("stripe 1");
  round(true);
  resize(mib + 10);
  resize(4 * mib);
  poke(4 * mib - 1, 9);
  round();
  poke(3 * mib, 8);
  round();
  resize(mib + 5);
  finish();
  resize(4 * mib);
  CHECK(call(fmt::format("peek {}", mib + 4)) == "1");
  for (const std::uint64_t offset : {mib + 5, 2 * mib, 3 * mib, 4 * mib - 1}) {
    CHECK(call(fmt::format("peek {}", offset)) == "0");
  }
}

TEST_CASE_FIXTURE(Move, "an empty view moves") {
  CHECK(round(true).chunks == 0);
  CHECK(finish().view_bytes == 0);
}

TEST_CASE_FIXTURE(Move, "what a thread writes while chunks are read is in a later round") {
  resize(4 * mib);
  call("scribble");
  round(true);
  for (int rounds = 0; rounds < 5; ++rounds) round();
  freeze();
  run();
  finish();
}

TEST_CASE_FIXTURE(Move, "more changed pages than a process may have mappings are all found") {
  resize(70000 * std::uint64_t{4096});
  expect<msg::RunnerRoundBegun>(msg::RunnerRound{.first = true});
  call("stripe 8192");
  round();
  poke(4096, 1);
  CHECK(finish().bytes == page);
}

TEST_CASE_FIXTURE(Move, "a move that is put back can be made again") {
  resize(mib);
  round(true);
  freeze();
  tell(msg::RunnerRoundsOver{});
  expect<msg::Failure>(msg::RunnerRead{});
  run();
  call("stripe 5000");
  CHECK(round(true).bytes == mib);
  poke(1, 1);
  CHECK(finish().bytes == page);
}

TEST_CASE_FIXTURE(Move, "a chunk with a wrong sum, or beyond the limit, is refused") {
  resize(100);
  tell(msg::RunnerRound{.first = true});
  const auto chunk = expect<msg::ViewChunk>(msg::RunnerRead{});
  CHECK(await<msg::RunnerRoundBegun>().chunks == 1);
  CHECK(mentions(expect<msg::Failure>(chunk).message, "awaits no view"));

  key = target;
  msg::ViewChunk damaged = chunk;
  damaged.bytes.at(50) ^= 1U;
  CHECK(expect<msg::Failure>(damaged).fault == Fault::unavailable);
  expect<msg::Done>(chunk);

  use_program(MESH_EXAMPLES "/relay.so");
  load(msg::Origin::move);
  const auto refusal = expect<msg::Failure>(chunk);
  CHECK(refusal.fault == Fault::failed);
  CHECK(mentions(refusal.message, "over the program's limit"));
  CHECK(expect<msg::RunnerFailed>(msg::RunnerRestore{.view_bytes = 100}).trouble ==
        msg::Trouble::failed);
}

TEST_CASE_FIXTURE(Saved, "a checkpoint restores the view and the traffic, and no two are alike") {
  const auto again = expect<msg::RunnerSaved>(msg::RunnerSave{.traffic = {1, 2, 3}});
  CHECK(again.path.starts_with(settings.spool + "/"));
  CHECK((*read_file(again.path, SIZE_MAX) != content));
  run();
  CHECK(mentions(expect<msg::Failure>(msg::RunnerSave{}).message, "frozen"));

  CHECK((load(msg::Origin::checkpoint).traffic == Bytes{1, 2, 3}));
  run();
  CHECK(call("get") == "5");
  CHECK(call("digest") == digest);
}

TEST_CASE_FIXTURE(Saved, "a checkpoint that is damaged or does not fit is no view") {
  const auto why = [&](const std::string& bytes) {
    start.checkpoint = bytes.empty() ? folder / "gone" : folder.write("saved", bytes);
    spawn(msg::Origin::checkpoint);
    const msg::RunnerFailed failed = failure();
    CHECK(failed.trouble == msg::Trouble::no_view);
    return failed.why;
  };
  const auto flipped = [&](std::size_t offset) {
    std::string bytes = content;
    bytes.at(offset) ^= 2;
    return bytes;
  };
  CHECK(mentions(why(""), "missing"));
  CHECK(mentions(why(flipped(0)), "does not begin as one"));
  CHECK(mentions(why(flipped(8)), "format 3"));
  CHECK(mentions(why(flipped(30)), "checksum"));
  CHECK(mentions(why(flipped(2 * mib)), "checksum"));
  CHECK(mentions(why(content.substr(0, content.size() - 1)), "cut short"));
  use_program(MESH_EXAMPLES "/relay.so");
  CHECK(mentions(why(content), "over the program's limit"));
  use_program(MESH_TEST_PROGRAMS "/quirks.so");
  CHECK(mentions(why(content), "layout 1, and the program has 7"));
}

}  // namespace mesh::test::program_view_test
