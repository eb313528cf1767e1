// When the archivist has jobs forgotten, and whom it asks for a picture.
#include "jobs/archivist.hpp"

#include "schema/consensus.hpp"
#include "support/stage.hpp"

namespace mesh::archivist_test {

constexpr MemberId ada{1};
constexpr MemberId bob{2};
constexpr JobId job{1};

struct Office : test::Stage {
  explicit Office(Archivist& actor, Duration since_boot = 1h)
      : Stage(actor, remote(ada, Role::archivist), since_boot) {
    give(msg::Start{});
    show(msg::Presence::alive);
  }

  void show(msg::Presence of_bob) {
    give(msg::FleetView{.members = {{.record = {{.id = ada}}, .presence = msg::Presence::alive},
                                    {.record = {{.id = bob}}, .presence = of_bob}}});
  }
};

msg::JobChore ended(Duration ago, Duration kept) {
  return {.job = job,
          .over = true,
          .forget_after_ms = to_ms(kept),
          .ended_ms = test::Stage::start_wall_ms - to_ms(ago)};
}

TEST_CASE("a job is forgotten when the rest of its time has passed, and not twice") {
  Archivist actor;
  Office stage(actor);
  stage.give(msg::JobChores{.jobs = {ended(24h, 27h)}});
  stage.pass(3h - 1s);
  CHECK(stage.none<msg::Propose>());
  stage.pass(1s);
  CHECK(decode<msg::ExpireJobs>(stage.take<msg::Propose>()->body)->jobs.at(0).job == job);
  stage.pass(5s);
  CHECK_MESSAGE(!stage.none<msg::Propose>(), "the first may not have been committed");
  stage.give(msg::JobChore{.job = job});
  stage.pass(2h);
  CHECK(stage.none<msg::Propose>());
}

TEST_CASE("a wall clock that is years ahead at the boot forgets nothing at once") {
  Archivist actor;
  Office stage(actor, 0s);
  stage.give(ended(2 * 365 * 24h, 24h));
  stage.pass(4min);
  CHECK(stage.none<msg::Propose>());
  stage.pass(1min);
  CHECK_FALSE(stage.none<msg::Propose>());
}

TEST_CASE("a leader that lasts a second forgets a job whose time is up") {
  Archivist actor;
  Office stage(actor);
  stage.give(msg::JobChores{.jobs = {ended(25h, 24h)}});
  stage.pass(1s);
  CHECK_FALSE(stage.none<msg::Propose>());
}

TEST_CASE("a wall clock counts only five minutes after the boot, and as it is then") {
  Archivist actor;
  Office stage(actor, 1min);
  stage.wall_ahead = 365 * 24h;
  stage.give(msg::JobChores{.jobs = {ended(23h, 24h)}});
  stage.pass(3min);
  CHECK(stage.none<msg::Propose>());
  stage.wall_ahead = {};
  stage.pass(57min - 1s);
  CHECK(stage.none<msg::Propose>());
  stage.pass(1s);
  CHECK_FALSE(stage.none<msg::Propose>());
}

TEST_CASE("dormant jobs are asked for page by page") {
  Archivist actor;
  Office stage(actor);
  stage.give(msg::JobChores{.more = true});
  stage.pass(1s);
  CHECK(stage.take<msg::DormantChoresQuery>()->after == JobId::none);
  stage.give(msg::JobChores{.more = true, .last = JobId{7}});
  stage.pass(1s);
  CHECK(stage.take<msg::DormantChoresQuery>()->after == JobId{7});
  stage.give(msg::JobChores{});
  stage.pass(1h);
  CHECK(stage.none<msg::DormantChoresQuery>());
}

TEST_CASE("the origin assembles a picture, and the leader folds while the origin is lost") {
  Archivist actor;
  Office stage(actor);
  const msg::JobChore chore{.job = job, .origin = bob, .folds = true, .writes = true};
  stage.give(chore);
  stage.give(chore);
  const auto first = stage.take_all<msg::Assemble>();
  REQUIRE(first.size() == 1);
  CHECK(first[0].to == remote(bob, Role::assembler));
  CHECK(first[0]->write);

  stage.show(msg::Presence::lost);
  stage.pass(1s);
  const auto second = stage.take<msg::Assemble>();
  CHECK(second.to == local(Role::assembler));
  CHECK_FALSE(second->write);

  stage.give(msg::JobChore{.job = job, .origin = bob, .over = true, .writes = true});
  stage.pass(3s);
  CHECK(stage.none<msg::Assemble>());
  stage.show(msg::Presence::alive);
  stage.pass(1s);
  CHECK(stage.take<msg::Assemble>()->write);
}

}  // namespace mesh::archivist_test
