// Which of a program's checkpoints are removed, and when.
#include "gangs/spent_checkpoints.hpp"

#include "planning.hpp"
#include "schema/blobs.hpp"
#include "support/stage.hpp"

namespace mesh {
namespace {

using Drops = std::vector<std::string>;

struct Spending : test::Planning, Actor {
  Spending() : Planning({.programs = {{.name = "heat.so"}}, .ranks = 1}) { plan(); }

  void receive(const Envelope& /*mail*/, Context& context) override {
    spent.follow(record, sight, context);
  }

  /// Each as its hash and its holder.
  Drops commit() {
    ++record.version;
    stage.give(msg::Tick{});
    Drops drops;
    for (const auto& drop : stage.take_all<msg::BlobDrop>()) {
      drops.push_back(drop->hash + std::to_string(raw(drop.to.member)));
    }
    return drops;
  }

  Drops save(const std::string& hash) {
    say(0, msg::RankPhase::running).checkpoints = {
        {.serial = ++serial, .hash = hash, .holders = {MemberId{1}, MemberId{4}}}};
    plan();
    return commit();
  }

  SpentCheckpoints spent;
  std::uint64_t serial = 0;
  test::Stage stage{*this, remote(MemberId{9}, Role::gang, 1)};
};

TEST_CASE_FIXTURE(Spending, "a checkpoint goes once it is neither the latest nor coordinated") {
  CHECK(save("a").empty());
  CHECK(save("b") == Drops{"a1", "a4"});
  record.ranks[0].coordinated = record.ranks[0].checkpoint;
  CHECK(save("c").empty());
  record.ranks[0].coordinated = record.ranks[0].checkpoint;
  CHECK(commit() == Drops{"b1", "b4"});
  drop_checkpoints(record);
  CHECK(commit() == Drops{"c1", "c4"});
}

TEST_CASE_FIXTURE(Spending, "no blob is removed on the word of a member that is a worker") {
  sight.members.at(MemberId{1}).worker = true;
  save("a");
  CHECK(save("b").empty());
  CHECK(record.ranks[0].checkpoint.front().hash == "b");
}

}  // namespace
}  // namespace mesh
