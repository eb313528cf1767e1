// The story of a program's gang that outlives a leader and two of its members.
#include "scenarios/gangs_workload.hpp"
#include "scenarios/scripts.hpp"

namespace mesh::sim {

void lose_ranks(const Stage& stage) {
  World& world = stage.world;
  Random& random = world.random();
  const GangConduct conduct{.seed = random.next(),
                            .rounds = 600,
                            .round_us = 100'000,
                            .any_source = stage.seed % 2 == 0,
                            .message_bytes = 1000};
  GangOwner& owner = stage.gangs.submit({.setup = conduct.to_setup(),
                                         .spread = msg::Spread::spread,
                                         .ranks = 4,
                                         .checkpoint_every_ms = 2000});
  stage.jobs.await_also([&owner] { return owner.concluded(); });
  const auto record = [&]() -> const msg::GangRecord& {
    return stage.gangs.lives().record(owner.id());
  };
  stage.await([&] { return record().running; }, 10s, "the gang does not start");
  if (world.failure()) return;

  std::vector<std::uint32_t> starts(4, 1);
  for (int turn = 0; turn < 3 && !world.failure(); ++turn) {
    stage.pass(random.between(3s, 6s));
    const MemberId victim =
        turn == 0 ? stage.consensus.leader() : record().ranks[random.below(4)].member;
    for (std::size_t rank = 0; rank < starts.size(); ++rank) {
      starts[rank] += record().ranks[rank].member == victim ? 1 : 0;
    }
    Host& host = world.hosts().at(victim);
    world.crash(host, random.one_in(2) ? Power::killed : Power::off);
    stage.pass(10s);
    world.start(host);
  }
  owner.conclude();
  stage.await([&] { return owner.concluded(); }, 5min, "the gang does not end");
  stage.expect(owner.view().state == msg::JobState::done, "the gang is not done");
  for (std::size_t rank = 0; rank < starts.size(); ++rank) {
    stage.expect(record().ranks[rank].starts == starts[rank],
                 fmt::format("rank {} was started {} times, and its members call for {}", rank,
                             record().ranks[rank].starts, starts[rank]));
  }
}

}  // namespace mesh::sim
