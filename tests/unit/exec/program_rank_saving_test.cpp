// Saving a program's rank under a real worker, and starting it again from the file.
#include <csignal>
#include <filesystem>

#include "base/files.hpp"
#include "program_rank_bench.hpp"

namespace mesh::test::program_rank_saving_test {

constexpr std::int64_t mib = 1 << 20;

/// Has a rank that paints its view save it in that colour. It then waits for the next.
msg::RankSaved save_in(ProgramRankBench& bench, const std::string& colour,
                       std::string_view traffic) {
  bench.hear_until([&] { return bench.life.receive.has_value(); });
  bench.tell(msg::RankSaveWanted{});
  bench.deliver(colour);
  return bench.save(traffic);
}

void restore(ProgramRankBench& bench, const std::string& path) {
  bench.begin.checkpoint = path;
  bench.begin_life();
}

TEST_CASE("a rank starts again with the view and the traffic of its save") {
  for (const std::int64_t size : {std::int64_t{1}, 9 * mib + 1}) {
    CAPTURE(size);
    ProgramRankBench bench("paint", size);
    const std::string traffic = fmt::format("{}end", std::string(2 * mib, 't'));
    bench.begin_life();
    const msg::RankSaved first = save_in(bench, "a", traffic);
    const msg::RankSaved second = save_in(bench, "b", "");
    REQUIRE(first.failure == "");
    CHECK(first.bytes == std::filesystem::file_size(first.path));
    bench.abort();

    restore(bench, first.path);
    bench.hear_until([&] { return bench.life.receive.has_value(); });
    CHECK((bench.life.traffic == traffic));
    CHECK(bench.life.out == "restored: a\n");
    bench.abort();

    restore(bench, second.path);
    bench.deliver("0");
    CHECK(bench.life.has_traffic);
    CHECK(bench.await_ending().out == "restored: b\n");
    CHECK(bench.life.value == 40);
  }
}

TEST_CASE("a large view is saved as it was at its safe point, though the rank goes on at once") {
  ProgramRankBench bench("paint", 32 * mib);
  bench.begin_life();
  bench.hear_until([&] { return bench.life.receive.has_value(); });
  bench.tell(msg::RankSaveWanted{});
  bench.deliver("a");
  bench.hear_until([&] { return bench.life.at_rest; });
  bench.tell(msg::RankTraffic{.last = true});
  bench.deliver("b");
  bench.hear_until([&] { return bench.life.saved.has_value(); });
  const std::string path = bench.life.saved->path;
  bench.abort();
  restore(bench, path);
  bench.await_out("\n");
  CHECK(bench.life.out == "restored: a\n");
}

TEST_CASE("saving does not take a rank past its --mem") {
  ProgramRankBench bench("paint", 48 * mib);
  bench.spec.mem_bytes = 80 * mib;
  bench.begin_life();
  for (const char* colour : {"a", "b"}) CHECK(save_in(bench, colour, "").failure == "");
  bench.deliver("0");
  CHECK(bench.await_ending().value == 40);
}

TEST_CASE("a rank that only computes is saved, and no two saves are alike") {
  ProgramRankBench bench("spin");
  bench.begin_life();
  bench.await_pid();
  bench.tell(msg::RankSaveWanted{});
  const msg::RankSaved first = bench.save("same");
  bench.tell(msg::RankSaveWanted{});
  const msg::RankSaved second = bench.save("same");
  CHECK(first.bytes == second.bytes);
  CHECK((*read_file(first.path, SIZE_MAX) != *read_file(second.path, SIZE_MAX)));
}

TEST_CASE("a rank that is saved to be moved goes no further, and needs no grace period") {
  ProgramRankBench bench("print");
  bench.spec.signal = SIGWINCH;
  bench.spec.grace_ms = 3'600'000;
  bench.begin_life();
  bench.deliver("go");
  bench.tell(msg::RankSaveWanted{});
  CHECK(bench.save("", true).failure == "");
  CHECK(bench.abort().out == "before\nprintf, write, cout");
  CHECK(!bench.life.value);
}

TEST_CASE("a save that cannot be written says why, and the rank goes on to the next") {
  ProgramRankBench bench("paint", 100);
  bench.begin_life();
  bench.hear_until([&] { return bench.life.receive.has_value(); });
  const std::string away = bench.folder / "away";
  std::filesystem::rename(bench.spool.path(), away);
  const std::string failure = save_in(bench, "a", "t").failure;
  std::filesystem::rename(away, bench.spool.path());
  CHECK(mentions(failure, "cannot save the rank in " + bench.spool.path()));
  CHECK(save_in(bench, "b", "t").failure == "");
}

TEST_CASE("a life that ends in the middle of a save leaves no file") {
  ProgramRankBench bench("spin");
  bench.begin_life();
  bench.tell(msg::RankSaveWanted{});
  bench.hear_until([&] { return bench.life.at_rest; });
  CHECK(!bench.spool_is_empty());
  bench.abort();
  CHECK(bench.spool_is_empty());
}

TEST_CASE("a checkpoint that is damaged, cut short, missing or another rank's is never run") {
  ProgramRankBench bench("paint", 1000);
  bench.begin_life();
  const std::string sound = *read_file(save_in(bench, "a", "traffic").path, SIZE_MAX);
  bench.abort();
  const std::string path = bench.folder / "spoilt";
  const auto verdict = [&](const std::optional<std::string>& content) {
    std::filesystem::remove(path);
    if (content) REQUIRE(replace_file(path, as_bytes(*content)));
    restore(bench, path);
    bench.await_ending();
    CHECK((!bench.life.value && !bench.life.lost));
    CHECK(bench.life.traffic + bench.life.out == "");
    return bench.life.unrestorable;
  };
  const auto flipped = [&](std::size_t at) {
    std::string bytes = sound;
    bytes.at(at) = static_cast<char>(bytes.at(at) ^ 2);
    return bytes;
  };
  CHECK(mentions(verdict(flipped(0)), "does not begin as one"));
  CHECK(mentions(verdict(flipped(8)), "has format 3, and this mesh reads 1"));
  CHECK(mentions(verdict(flipped(20)), "checksum of its heading"));
  CHECK(mentions(verdict(flipped(4500)), "checksum of its view"));
  CHECK(mentions(verdict(flipped(sound.size() - 1)), "checksum of its messages"));
  CHECK(mentions(verdict(sound.substr(0, sound.size() - 1)), "cut short"));
  CHECK(mentions(verdict(std::nullopt), "missing"));
  bench.begin.rank = 1;
  CHECK(mentions(verdict(sound), "is of rank 0 of 2, and this is rank 1 of 2"));
}

}  // namespace mesh::test::program_rank_saving_test
