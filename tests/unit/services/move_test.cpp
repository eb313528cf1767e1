// The two ends of a move, and the migration that watches them.
#include "leader.hpp"
#include "services/migration.hpp"
#include "services/view_transfer.hpp"

namespace mesh::test::move_test {

constexpr MoveId move_id{20};
constexpr ServiceId service{4};
constexpr InstanceId arrival{21};

msg::MoveRecord ann_to_bob() {
  return {.id = move_id,
          .source = ann,
          .source_session = 1,
          .target = bob,
          .parts = {{.service = service,
                     .from = InstanceId{5},
                     .instance = {{.id = arrival, .session = 1, .spec = {program("s")}}}}}};
}

TEST_CASE("a source serves only the target and the content that its move names") {
  ViewSender sender;
  Stage stage(sender, source_transfer(move_id).on(ann));
  stage.give(msg::ViewTransferStart{.move = {ann_to_bob()}});
  const msg::ViewAsk ask{.service = service, .instance = arrival, .round = 1};
  const Address target = target_transfer(move_id).on(bob);
  stage.give(ask, target.on(cat), 1);
  stage.give(ask, target_transfer(MoveId{19}).on(bob), 1);
  stage.give(msg::ViewAsk{.service = service, .instance = InstanceId{22}, .round = 1}, target, 1);
  stage.give(msg::ViewAsk{.service = ServiceId{3}, .instance = arrival, .round = 1}, target, 1);
  stage.give(msg::ViewPull{.service = service, .round = 1}, target, 1);
  stage.pass();
  CHECK(stage.none<msg::ServiceRound>());
  CHECK(stage.none<msg::RunnerRead>());
  stage.give(ask, target, 1);
  stage.give(ask, target, 1);
  CHECK(stage.take_all<msg::ServiceRound>().size() == 1);
}

TEST_CASE("a source serves the pulls that come together in a step each, and in their order") {
  ViewSender sender;
  Stage stage(sender, source_transfer(move_id).on(ann));
  const Address target = target_transfer(move_id).on(bob);
  stage.give(msg::ViewTransferStart{.move = {ann_to_bob()}});
  stage.give(msg::ViewAsk{.service = service, .instance = arrival, .round = 1}, target, 1);
  stage.give(msg::ViewRound{.chunks = 3}, remote(ann, Role::service, 5), raw(service));
  for (std::uint64_t index = 0; index < 3; ++index) {
    stage.give(msg::ViewPull{.service = service, .round = 1, .index = index}, target, 10 + index);
  }
  CHECK(stage.none<msg::RunnerRead>());
  stage.give(msg::Tick{}, source_transfer(move_id).on(ann));
  CHECK(stage.take_all<msg::RunnerRead>().size() == 1);
  stage.pass();
  const auto reads = stage.take_all<msg::RunnerRead>();
  REQUIRE(reads.size() == 2);
  CHECK(reads[0]->index == 1);
  CHECK(reads[1].tag == 12);
}

struct Target {
  Target() {
    stage.give(msg::ViewTransferStart{.move = {ann_to_bob()}});
    stage.give(msg::Done{});
  }

  /// Answers the round that has been asked for, and says whether that was the final one.
  bool begin(std::uint64_t chunks, std::uint64_t bytes, std::uint64_t view_bytes = 1) {
    const auto ask = stage.take<msg::ViewAsk>();
    stage.give(msg::ViewRound{.chunks = chunks, .bytes = bytes, .view_bytes = view_bytes}, source,
               ask.tag);
    return ask->final;
  }

  Address source = source_transfer(move_id).on(ann);
  ViewReceiver receiver;
  Stage stage{receiver, target_transfer(move_id).on(bob)};
};

TEST_CASE("a target asks for a window of chunks, and again for one that is lost or damaged") {
  Target target;
  Stage& stage = target.stage;
  target.begin(100, 100U << 20U);
  const auto pulls = stage.take_all<msg::ViewPull>();
  REQUIRE(pulls.size() == service_settings.chunk_window);
  for (std::size_t at = 1; at < pulls.size(); ++at) {
    stage.give(msg::ViewChunk{.sum = static_cast<std::uint32_t>(at)}, target.source, pulls[at].tag);
  }
  CHECK(stage.none<msg::ViewChunk>());
  stage.pass(2s);
  CHECK(stage.take_all<msg::ViewPull>().size() == 1);
  stage.give(msg::ViewChunk{}, target.source, pulls[0].tag);
  stage.take<msg::ViewChunk>();
  stage.give(unavailable("wrong sum"));
  CHECK(stage.take<msg::ViewPull>()->index == 0);
  CHECK(stage.none<msg::ViewChunk>());
  stage.give(msg::ViewChunk{}, target.source, pulls[0].tag);
  stage.give(msg::Done{});
  CHECK(stage.take_all<msg::ViewChunk>().back()->sum == 1);
  CHECK(stage.take<msg::ViewPull>()->index == service_settings.chunk_window);
}

TEST_CASE("rounds end when little has changed, when they stop shrinking, or at their limit") {
  Target target;
  std::vector<std::uint64_t> sizes_mib;
  SUBCASE("little") {
    sizes_mib = {256, 2, 0};
  }
  SUBCASE("no less") {
    sizes_mib = {256, 100, 100};
  }
  SUBCASE("the limit") {
    sizes_mib = {99, 98, 97, 96, 95, 94, 93, 92};
  }
  for (const std::uint64_t size : sizes_mib) CHECK_FALSE(target.begin(0, size << 20U));
  CHECK(target.begin(0, 0));
  target.stage.take<msg::ServiceRestore>();
  CHECK(target.stage.take_all<msg::TransferReport>().back()->whole);
}

TEST_CASE("a view over its declared limit is refused before any of it is asked for") {
  Target target;
  target.begin(2048, 2ULL << 30U, 2ULL << 30U);
  CHECK(target.stage.none<msg::ViewPull>());
  CHECK(target.stage.take_all<msg::TransferReport>().back()->failure ==
        "the view of s takes 2GiB, over its declared limit of 1GiB");
}

struct Watched {
  Watched() {
    stage.give(msg::MigrationStart{.move = {ann_to_bob()}, .source_actor = 1, .target_actor = 2});
  }
  void target_says(msg::Phase phase, std::uint64_t progress, bool whole = false) {
    stage.give(msg::Checkin{.session = 1,
                            .instances = {{.instance = arrival, .phase = phase}},
                            .transfers = {{.move = move_id, .progress = progress, .whole = whole}}},
               remote(bob, Role::reconciler));
  }

  Migration migration;
  Stage stage{migration, remote(cat, Role::migration, raw(move_id))};
};

TEST_CASE("a move is put back after 30 s without progress, however long it has taken") {
  Watched move;
  for (std::uint64_t progress = 1; progress < 10; ++progress) {
    move.stage.pass(29s);
    move.target_says(msg::Phase::loading, progress);
  }
  move.stage.pass(29s);
  move.target_says(msg::Phase::loading, 9);
  CHECK(move.stage.none<msg::EndMove>());
  move.stage.pass(1s);
  CHECK_FALSE(move.stage.take<msg::EndMove>()->hand_over);
  CHECK(move.stage.exit == "");
}

TEST_CASE("when the source is lost, the move stands or falls by what the target has") {
  Watched move;
  move.stage.give(msg::Exited{.role = Role::member, .key = 1});
  move.stage.pass(1s);
  SUBCASE("all of the view") {
    move.target_says(msg::Phase::restoring, 1, true);
    move.target_says(msg::Phase::ready, 2, true);
    CHECK(move.stage.take<msg::EndMove>()->hand_over);
  }
  SUBCASE("a part") {
    move.target_says(msg::Phase::loading, 1);
    CHECK(move.stage.take<msg::EndMove>()->why == "the source was lost");
  }
}

}  // namespace mesh::test::move_test
