// When a gang starts, starts again and ends, and which checkpoint it starts from.
#include <array>

#include "consensus/settings.hpp"
#include "exec/gang_spec.hpp"
#include "gangs/settings.hpp"
#include "planning.hpp"

namespace mesh {
namespace {

using msg::RankPhase;

struct Launched : test::Planning {
  explicit Launched(msg::JobSpec spec = {.command = {"x"}, .ranks = 3})
      : Planning(std::move(spec)) {
    plan();
    REQUIRE(record.running);
  }

  void mark(std::uint32_t rank, const std::string& name, bool shared = false) {
    say(rank, RankPhase::running).checkpoints = {{.serial = record.ranks[rank].marked + 1,
                                                  .name = name,
                                                  .shared = shared,
                                                  .hash = name + std::to_string(rank),
                                                  .holders = holders}};
    plan();
  }

  std::string checkpoint_of(std::uint32_t rank) const {
    const auto& checkpoint = record.ranks[rank].checkpoint;
    return checkpoint.empty() ? "none" : checkpoint.front().hash;
  }

  /// Of the marks that follow.
  std::vector<MemberId> holders;
};

TEST_CASE("no rank starts until all are ready") {
  test::Planning gang({.command = {"x"}, .ranks = 3});
  gang.sight.ranks[2].checkin.phase = RankPhase::preparing;
  gang.plan();
  CHECK(gang.record.launch == 0);
  gang.sight.ranks[2].checkin.phase = RankPhase::ready;
  gang.plan();
  const msg::GangOrders orders = orders_for(gang.record, gang.sight, 1);
  CHECK(orders.running);
  CHECK(orders.attempt == 1);
  CHECK(orders.master_address == "fd00::1");
  CHECK(orders.master_port == 4000);
  CHECK(orders.places.at(2).member() == MemberId{3});
}

TEST_CASE("a gang is done when its last rank has exited") {
  Launched gang;
  gang.exit(0, 0);
  gang.exit(2, 0);
  gang.plan();
  CHECK(gang.results.empty());
  gang.exit(1, 0);
  gang.plan();
  REQUIRE(gang.results.size() == 3);
  CHECK(gang.results[2].range == only(2));
  CHECK_FALSE(gang.results[2].notes.at(0).failed);
}

TEST_CASE("a rank that fails stops the others and uses an attempt") {
  Launched gang({.command = {"x"}, .attempts = 2, .ranks = 3});
  gang.exit(1, 7);
  gang.plan();
  CHECK_FALSE(gang.record.running);
  gang.stop_the_rest();
  CHECK(gang.results.empty());
  gang.plan();
  CHECK(orders_for(gang.record, gang.sight, 0).attempt == 2);

  gang.exit(2, 9);
  gang.plan();
  gang.stop_the_rest();
  REQUIRE(gang.results.size() == 3);
  CHECK(gang.results[0].range == only(2));
  CHECK(gang.results[0].values.at(0) == 9);
  CHECK(gang.results[1].notes.at(0).why == "its gang ended, because of rank 2");
}

TEST_CASE("a rank that fails because its peer's member has gone uses no attempt") {
  Launched gang;
  gang.exit(0, 1);
  gang.exit(1, 1);
  gang.plan();
  CHECK(gang.results.empty());
  gang.unseat(2);
  gang.stop_the_rest();
  CHECK(gang.last_event() == "rank 2 was lost with m3");
  gang.seat(2, 4);
  gang.plan();
  CHECK(gang.record.launch == 2);
  CHECK(gang.record.attempts == 1);
  CHECK(gang.last_event() == "all ranks start again from the beginning");
}

TEST_CASE("losses count against the crash limit, and evictions do not") {
  Launched gang({.command = {"x"}, .crash_limit = 2, .ranks = 2});
  const auto take_seat = [&](std::uint32_t rank, bool on_request) {
    if (on_request) gang.sight.ranks[rank].vacated = gang.sight.ranks[rank].lease;
    gang.unseat(rank);
    gang.plan();
    gang.stop_the_rest();
    if (!gang.results.empty()) return;
    gang.seat(rank, 5);
    gang.plan();
  };
  take_seat(0, false);
  for (int times = 0; times < 3; ++times) take_seat(1, true);
  CHECK(gang.record.launch == 5);
  take_seat(1, false);
  CHECK(gang.results.at(0).notes.at(0).why == "it was lost with m5 (--crash-limit 2)");
}

TEST_CASE("a new leader takes no rank for lost until every member has answered") {
  Launched gang;
  const msg::GangRecord before = gang.record;
  gang.sight.complete = false;
  gang.unseat(1);
  gang.sight.ranks[0].checkin = {};
  gang.plan();
  CHECK(gang.record == before);
}

TEST_CASE("a checkpoint counts when every rank has marked it, and a partial one is never used") {
  Launched gang;
  for (const std::uint32_t rank : {0U, 1U}) gang.mark(rank, "a");
  gang.mark(0, "b");
  CHECK(gang.checkpoint_of(0) == "none");
  gang.mark(2, "a");
  gang.mark(1, "b");
  gang.unseat(2);
  gang.plan();
  gang.stop_the_rest();
  gang.seat(2, 4);
  gang.plan();
  CHECK(gang.last_event() == "all ranks start again from checkpoint a");
  // It does not complete the marks of the earlier launch.
  gang.mark(2, "b");
  CHECK(gang.checkpoint_of(0) == "a0");
  CHECK(gang.checkpoint_of(2) == "a2");
}

TEST_CASE("a mark that no `mesh checkpoint` makes stays out of the record") {
  Launched gang({.command = {"x"}, .ranks = 1});
  gang.mark(0, "sound");
  gang.mark(0, std::string(1000, 'x'));
  gang.holders.assign(1000, MemberId{1});
  gang.mark(0, "crowded");
  CHECK(gang.record.checkpoint_name == "sound");
  CHECK(gang.record.ranks[0].marks.empty());
}

TEST_CASE("a rank that is far behind still completes a checkpoint") {
  Launched gang({.command = {"x"}, .ranks = 2});
  for (int step = 1; step <= 50; ++step) gang.mark(0, std::to_string(step));
  CHECK(gang.record.ranks[0].marks.size() == 8);
  gang.mark(1, "1");
  CHECK(gang.record.checkpoint_name == "1");
  for (int step = 2; step <= 50; ++step) gang.mark(1, std::to_string(step));
  CHECK(gang.record.checkpoint_name == "50");
}

TEST_CASE("ranks of three different speeds go on completing checkpoints") {
  Launched gang;
  std::array<int, 3> steps{};
  std::uint64_t before = 0;
  for (int round = 1; round <= 600; ++round) {
    for (std::uint32_t rank = 0; rank < 3; ++rank) {
      for (int turn = 0; turn < std::array{20, 4, 1}.at(rank); ++turn) {
        gang.mark(rank, std::to_string(++steps.at(rank)));
      }
    }
    if (round == 100) before = gang.record.checkpoints;
  }
  CHECK(gang.record.checkpoints > before);
}

TEST_CASE("marks that a rank's failed calls never matched do not crowd out later ones") {
  Launched gang({.command = {"x"}, .ranks = 2});
  for (int step = 1; step <= 12; ++step) gang.mark(0, std::to_string(step));
  gang.record.ranks[1].marked = 9;
  for (int step = 10; step <= 15; ++step) {
    gang.mark(1, std::to_string(step));
    gang.mark(0, std::to_string(step + 3));
  }
  CHECK(gang.record.checkpoint_name == "15");
}

TEST_CASE("a checkpoint on one member replaces one on two only where there is no second") {
  Launched gang({.command = {"x"}, .ranks = 1});
  gang.mark(0, "first");
  gang.holders = {MemberId{1}, MemberId{2}};
  gang.mark(0, "copied");
  gang.holders = {MemberId{1}};
  gang.mark(0, "lone");
  CHECK(gang.record.checkpoint_name == "copied");
  CHECK(gang.record.ranks[0].marked == 3);
  for (auto& [id, member] : gang.sight.members) member.alive = id == MemberId{1};
  gang.mark(0, "alone");
  CHECK(gang.record.checkpoint_name == "alone");
}

TEST_CASE("a member that cannot run its rank costs a crash and no checkpoint, and is named") {
  Launched gang;
  gang.mark(0, "a", true);
  gang.say(1, RankPhase::crashed).why = "its disk is full";
  gang.plan();
  gang.unseat(1);
  gang.stop_the_rest();
  CHECK(gang.last_event() == "rank 1 could not run on m2: its disk is full");
  CHECK(gang.record.crashes == 1);
  CHECK(gang.checkpoint_of(1) == "a0");
}

TEST_CASE("the end of the largest gang fits into one command, whatever its ranks leave") {
  Launched gang({.command = {"x"}, .ranks = max_ranks});
  const std::string text(64, 'x');
  const msg::RankCheckpoint mark{.name = text, .hash = text, .holders = {MemberId{1}, MemberId{2}}};
  for (std::uint32_t rank = 0; rank < max_ranks; ++rank) {
    gang.record.ranks[rank].checkpoint = {mark};
    gang.record.ranks[rank].marks.assign(gang_settings.max_marks, mark);
    gang.exit(rank, 0);
    gang.sight.ranks[rank].checkin.result[0].notes[0].outputs = {
        {.stream = msg::Stream::files, .bytes = Bytes(most_inline_file_bytes(gang.sight.spec))}};
  }
  gang.plan();
  REQUIRE(gang.results.size() == max_ranks);
  const Payload end = msg::ChangeGang{.record = {gang.record}, .results = gang.results};
  CHECK(end.bytes().size() < ConsensusSettings{}.max_command_bytes);
}

TEST_CASE("a shared checkpoint of rank 0 serves every rank") {
  Launched gang;
  gang.mark(1, "a", true);
  CHECK(gang.checkpoint_of(1) == "none");
  gang.mark(0, "a", true);
  CHECK(gang.checkpoint_of(2) == "a0");
}

TEST_CASE("a gang whose checkpoint is not to be had starts from the beginning, and says so") {
  Launched gang;
  gang.mark(0, "a", true);
  gang.say(1, RankPhase::lapsed).why = "it is damaged";
  gang.plan();
  gang.stop_the_rest();
  CHECK(gang.last_event() == "rank 1 cannot go on: it is damaged");
  gang.plan();
  CHECK(gang.checkpoint_of(0) == "none");
  CHECK(gang.last_event() == "all ranks start again from the beginning");
}

TEST_CASE("a program's lost rank starts again alone") {
  Launched gang({.programs = {{}}, .ranks = 3});
  const std::uint64_t survivor = gang.record.ranks[0].incarnation;
  gang.unseat(1);
  gang.plan();
  gang.seat(1, 7);
  gang.plan();
  CHECK(gang.record.launch == 1);
  CHECK(gang.record.ranks[0].incarnation == survivor);
  CHECK(gang.record.ranks[1].starts == 2);
  CHECK(gang.last_event() == "rank 1 starts again on m7, from the beginning");
}

}  // namespace
}  // namespace mesh
