// The curator's choices, with a book of a few blobs that the test keeps by hand.
#include "blobs/curator.hpp"

#include <fmt/core.h>

#include "schema/consensus.hpp"
#include "support/stage.hpp"

namespace mesh::curator_test {

constexpr MemberId ada{1};
constexpr MemberId bob{2};
constexpr MemberId cyd{3};
constexpr MemberId dan{4};

msg::NamedBlob payload_on(std::vector<MemberId> holders, std::size_t serial = 0) {
  return {.hash = fmt::format("{:064}", serial),
          .holders = std::move(holders),
          .upkeep = msg::Upkeep::pair,
          .replaceable = true};
}

class Museum : public test::Stage {
 public:
  Museum(Curator& actor, std::vector<msg::NamedBlob> blobs)
      : Stage(actor, remote(ada, Role::curator)), book(std::move(blobs)) {
    give(msg::Start{});
    show({ada, bob, cyd, dan}, {});
  }

  /// The first three vote.
  void show(const std::vector<MemberId>& alive, const std::vector<MemberId>& lost) {
    msg::FleetView fleet;
    for (const MemberId id : alive) {
      fleet.members.push_back(
          {.record = {{.id = id}}, .presence = msg::Presence::alive, .voter = id != dan});
    }
    for (const MemberId id : lost) {
      fleet.members.push_back(
          {.record = {{.id = id}}, .presence = msg::Presence::lost, .voter = id != dan});
    }
    give(fleet);
    run({});
  }

  void run(Duration time) {
    for (Duration spent{}; spent <= time; spent += 100ms) {
      pass(spent == Duration{} ? 0ms : 100ms);
      while (!none<msg::SurveyBlobs>()) {
        ++surveys;
        give(msg::BlobPage{.blobs = book});
      }
    }
  }

  void answer_all(const Payload& answer) {
    for (const auto& keep : take_all<msg::BlobKeep>()) give(answer, keep.to, keep.tag);
  }

  template <Message Command>
  std::optional<Command> proposed() {
    while (const auto propose = maybe<msg::Propose>()) {
      if (propose->message.kind == kind_of<Command>) return decode<Command>(propose->message.body);
    }
    return std::nullopt;
  }

  std::vector<msg::NamedBlob> book;
  int surveys = 0;
};

TEST_CASE("a sound book costs nothing") {
  Curator actor;
  Museum stage(actor, {payload_on({bob, cyd})});
  stage.run(5s);
  const int surveys = stage.surveys;
  stage.run(1min);
  CHECK(stage.surveys == surveys);
  CHECK(stage.none<msg::BlobKeep>());
  CHECK(stage.none<msg::Propose>());
}

TEST_CASE("a holder that stays lost is replaced, and dropped when it returns as a third") {
  Curator actor;
  Museum stage(actor, {payload_on({bob, cyd})});
  stage.show({ada, bob, dan}, {cyd});
  stage.run(9s);
  CHECK(stage.none<msg::BlobKeep>());
  stage.run(1s);
  const auto keep = stage.take<msg::BlobKeep>();
  CHECK((keep.to.member == ada || keep.to.member == dan));
  stage.give(msg::BlobHere{}, keep.to, keep.tag);
  stage.run(100ms);
  CHECK(stage.proposed<msg::NoteCopies>().value().copies ==
        std::vector<msg::BlobCopy>{{.hash = keep->hash, .member = keep.to.member, .held = true}});

  stage.book = {payload_on({bob, cyd, keep.to.member})};
  stage.run(1min);
  CHECK(stage.none<msg::Propose>());
  stage.show({ada, bob, cyd, dan}, {});
  stage.run(100ms);
  CHECK(stage.proposed<msg::NoteCopies>().value().copies ==
        std::vector<msg::BlobCopy>{{.hash = keep->hash, .member = keep.to.member, .held = false}});
}

TEST_CASE("a holder that drains is replaced, and its replacement is no surplus") {
  Curator actor;
  Museum stage(actor, {payload_on({bob, cyd})});
  msg::FleetView fleet;
  for (const MemberId id : {ada, bob, cyd}) {
    fleet.members.push_back({.record = {{.id = id}}, .presence = msg::Presence::alive});
  }
  fleet.members[1].record[0].mode = msg::Mode::draining;
  stage.give(fleet);
  stage.run({});
  CHECK(stage.take<msg::BlobKeep>().to.member == ada);
  stage.give(msg::BlobNews{.blobs = {payload_on({bob, cyd, ada})}});
  stage.run(100ms);
  CHECK_FALSE(stage.proposed<msg::NoteCopies>());
}

TEST_CASE("a member that cannot take a copy is passed over") {
  Curator actor;
  Museum stage(actor, {payload_on({bob})});
  std::set<MemberId> asked;
  for (int second = 0; second < 30; ++second) {
    for (const auto& keep : stage.take_all<msg::BlobKeep>()) {
      asked.insert(keep.to.member);
      stage.give(msg::Failure{.message = "full"}, keep.to, keep.tag);
    }
    stage.run(1s);
  }
  CHECK(asked == std::set{ada, cyd, dan});
  CHECK_MESSAGE(!stage.proposed<msg::LoseBlob>(), "bob has it");
}

TEST_CASE("the last holders are waited for before a blob is lost") {
  Curator actor;
  Museum stage(actor, {payload_on({cyd, dan})});
  stage.show({ada, bob}, {cyd, dan});
  for (int second = 0; second < 299; ++second) {
    stage.run(1s);
    stage.answer_all(msg::Failure{});
  }
  CHECK_FALSE(stage.proposed<msg::LoseBlob>());
  stage.run(1s);
  SUBCASE("and nobody has a spare copy") {
    stage.answer_all(msg::Failure{});
    CHECK(stage.proposed<msg::LoseBlob>().value().holders == std::vector{cyd, dan});
  }
  SUBCASE("and the member that is asked has no room to find out") {
    stage.answer_all(msg::Failure{.fault = msg::Fault::unavailable});
    CHECK_FALSE(stage.proposed<msg::LoseBlob>());
  }
  SUBCASE("and somebody has") {
    stage.answer_all(msg::BlobHere{});
    CHECK_FALSE(stage.proposed<msg::LoseBlob>());
  }
}

TEST_CASE("removed holders are not waited for") {
  Curator actor;
  Museum stage(actor, {payload_on({cyd, dan})});
  stage.run(3s);
  stage.show({ada, bob}, {});
  stage.run(100ms);
  CHECK(stage.proposed<msg::NoteCopies>().value().copies.size() == 2);
  stage.answer_all(msg::Failure{});
  CHECK(stage.proposed<msg::LoseBlob>().value().holders.empty());
}

TEST_CASE("a program goes to every voter, and a checkpoint is left to the scheduler") {
  Curator actor;
  Museum stage(actor, {{.hash = "a", .holders = {bob}, .upkeep = msg::Upkeep::voters},
                       {.hash = "b", .upkeep = msg::Upkeep::own}});
  std::vector<MemberId> asked;
  for (const auto& keep : stage.take_all<msg::BlobKeep>()) asked.push_back(keep.to.member);
  CHECK(asked == std::vector{ada, cyd});
}

TEST_CASE("copies are made a few at a time, and a silent member is given up") {
  std::vector<msg::NamedBlob> many;
  many.reserve(40);
  for (std::size_t serial = 0; serial < 40; ++serial) many.push_back(payload_on({bob}, serial));
  Curator actor;
  Museum stage(actor, many);
  const auto first = stage.take_all<msg::BlobKeep>();
  CHECK(first.size() == CuratorSettings{}.max_copies);
  stage.run(9s);
  stage.outbox.clear();
  stage.run(1s);
  CHECK(stage.take<msg::BlobKeep>().tag > first.back().tag);
}

}  // namespace mesh::curator_test
