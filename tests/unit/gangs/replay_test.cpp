// A program's gang that loses ranks, loggers, checkpoints and mail.
#include <doctest/doctest.h>

#include <cstdlib>
#include <set>

#include "gangs/replay_settings.hpp"
#include "gangs/seat.hpp"
#include "replay_model.hpp"
#include "schema/gang_streams.hpp"
#include "schema/gangs.hpp"
#include "schema/replay.hpp"

namespace mesh::test {
namespace {

using Starts = std::vector<std::uint32_t>;

const msg::JobSpec often{.checkpoint_every_ms = 400};

void await_coordinated(ReplayModel& model) {
  REQUIRE(model.run_until([&] { return model.record.coordinated_at != 0; }));
}

std::size_t began_at(const ReplayModel& model, std::uint32_t rank) {
  return model.book.began_at.at(model.record.ranks[rank].incarnation);
}

TEST_CASE("a program that names its sources runs with no log, and sends nothing twice") {
  ReplayModel model{ring(4, 100), often};
  std::uint64_t packets = 0;
  model.filter = [&](const Envelope& mail) {
    CHECK(mail.to.role != Role::logger);
    packets += mail.payload.is<msg::RankPacket>() ? 1 : 0;
    return true;
  };
  model.check_success();
  CHECK(model.record.checkpoints >= 8);
  CHECK(model.starts() == Starts{1, 1, 1, 1});
  CHECK(packets <= model.book.sends + 10);
}

TEST_CASE("ranks that are lost in turn start again from their checkpoints, and no other does") {
  for (const auto& acts : {ring(4, 200), farm(4, 200), gossip(4, 200)}) {
    ReplayModel model{acts, often};
    await_coordinated(model);
    model.run_for(150ms);
    model.kill(model.member_of(0));
    model.run_for(600ms);
    model.kill(model.member_of(2));
    model.check_success();
    CHECK(model.starts() == Starts{2, 1, 2, 1});
    CHECK(began_at(model, 0) > 0);
    CHECK(began_at(model, 2) > 0);
  }
}

TEST_CASE("a lost rank computes again without waiting for any packet to be repeated") {
  for (std::uint64_t seed = 1; seed <= 10; ++seed) {
    ReplayModel model{ring(3, 1000), often, seed};
    await_coordinated(model);
    model.kill(model.member_of(1));
    const std::size_t printed = model.output[1].size();
    const Duration limit = replay_settings.resend_ticks * replay_settings.tick;
    // Each line has up to 17 bytes, and three of them may be on their way.
    CHECK(model.run_until([&] { return model.output[1].size() > printed + 51; }, limit));
  }
}

TEST_CASE("a rank that has finished serves its log, and is replayed for that if it is lost") {
  ReplayModel model{
      {{{Act::Sort::send, 1}}, {{Act::Sort::receive, 0}, {Act::Sort::compute, 0, false, 5000}}},
      {}};
  model.run_for(1s);
  model.crash_worker(1);
  model.run_for(1s);
  model.kill(model.member_of(0));
  model.kill(model.member_of(1));
  model.check_success();
  CHECK(model.starts() == Starts{2, 3});
}

TEST_CASE("nothing leaves a rank while its receives are not logged") {
  ReplayModel model{farm(3, 20), {}};
  bool silent = true;
  model.filter = [&](const Envelope& mail) {
    if (!silent || mail.from.member != model.member_of(0)) return true;
    CHECK_FALSE(mail.payload.is<msg::RankPacket>());
    CHECK_FALSE(mail.payload.is<msg::RankOutput>());
    return mail.to.role != Role::logger;
  };
  model.run_for(2s);
  CHECK(model.book.sends == 4);
  CHECK(model.record.ranks[0].log.member() != model.member_of(0));
  CHECK(model.record.ranks[1].log.id() == 0);
  silent = false;
  model.check_success();
}

TEST_CASE("a logger that is lost or forgets is replaced, and the rank is then replayed from that") {
  for (const bool forgets : {false, true}) {
    ReplayModel model{farm(3, 200), {}};
    const auto filled = [&] { return model.record.ranks[0].filled_log; };
    model.run_for(500ms);
    const msg::LogPlace first = filled();
    REQUIRE(first.id() != 0);
    forgets ? model.restart_logger(first.member()) : model.kill(first.member());
    REQUIRE(model.run_until([&] { return filled() != first; }, 1s));
    model.kill(model.member_of(0));
    model.check_success();
    CHECK(model.record.launch == 1);
  }
}

TEST_CASE("a rank that is idle or has finished learns that its logger has forgotten") {
  const Act pause{Act::Sort::compute, 0, false, 10'000};
  for (const bool finishes : {false, true}) {
    std::vector<Act> first{{Act::Sort::receive, Act::any}, {Act::Sort::send, 1}};
    if (!finishes) first.push_back(pause);
    ReplayModel model{{first, {{Act::Sort::send, 0}, {Act::Sort::receive, 0}, pause}}, {}};
    model.run_for(500ms);
    const msg::LogPlace forgotten = model.record.ranks[0].filled_log;
    REQUIRE(forgotten.id() != 0);
    model.restart_logger(forgotten.member());
    REQUIRE(model.run_until([&] { return model.record.ranks[0].filled_log != forgotten; },
                            2 * replay_settings.watch));
    model.kill(model.member_of(0));
    model.check_success();
    CHECK(model.starts() == Starts{2, 1});
  }
}

/// What would do the most harm in place of that mail, if it were believed.
std::optional<Payload> forgery_of(const Payload& mail) {
  constexpr std::uint64_t far = std::uint64_t{1} << 40U;
  if (auto packet = mail.as<msg::RankPacket>()) {
    for (std::uint8_t& byte : packet->bytes) byte ^= 1U;
    return Payload{*packet};
  }
  if (const auto receipt = mail.as<msg::RankReceipt>()) {
    return Payload{
        msg::RankReceipt{.route = receipt->route, .arrived = far, .taken = far, .covered = far}};
  }
  if (auto logged = mail.as<msg::ReceivesLogged>()) {
    logged->verdict = msg::LogVerdict::lost;
    return Payload{*logged};
  }
  if (const auto recalled = mail.as<msg::ReceivesRecalled>()) {
    return Payload{msg::ReceivesRecalled{.id = recalled->id}};
  }
  if (auto request = mail.as<msg::LogReceives>()) {
    for (std::uint16_t& source : request->sources) source = source == 0 ? 1 : 0;
    return Payload{*request};
  }
  return std::nullopt;
}

TEST_CASE("no member can speak for a rank or a logger that is on another") {
  constexpr MemberId stranger{99};
  ReplayModel model{gossip(3, 200), often};
  std::set<Kind> forged;
  model.filter = [&](const Envelope& mail) {
    const auto forgery = mail.from.member == stranger ? std::nullopt : forgery_of(mail.payload);
    if (!forgery) return true;
    forged.insert(forgery->kind());
    model.post({remote(stranger, mail.from.role, mail.from.key), mail.to, mail.tag, *forgery});
    return true;
  };
  await_coordinated(model);
  for (int turn = 0; turn < 4; ++turn) {
    model.run_for(200ms);
    model.crash_worker(0);
  }
  model.check_success();
  CHECK(model.starts() == Starts{5, 1, 1});
  CHECK(forged.size() == 5);
}

TEST_CASE("loggers that take no log are tried in turn slowly, and the gang goes on afterwards") {
  ReplayModel model{gossip(3, 200), often};
  bool refuses = true;
  model.filter = [&](const Envelope& mail) {
    auto request = mail.payload.as<msg::LogReceives>();
    if (!refuses || !request || !request->opens) return true;
    request->opens = false;
    model.post({mail.from, mail.to, mail.tag, *request});
    return false;
  };
  model.run_for(12s);
  CHECK(model.results.empty());
  // An id for each incarnation, and for each rank a log every 5 s.
  CHECK(model.record.last_id <= 3 + 3 * 3);
  refuses = false;
  model.check_success();
}

TEST_CASE("a packet that names an incarnation to come does not slow a recovery") {
  for (std::uint64_t seed = 1; seed <= 10; ++seed) {
    ReplayModel model{ring(3, 1000), often, seed};
    await_coordinated(model);
    const msg::RankRecord lost = model.record.ranks[1];
    for (const std::uint32_t peer : {0U, 2U}) {
      model.post({rank_at(MemberId{99}, LeaseId{1}), rank_at(lost.member, lost.lease), 0,
                  msg::RankPacket{.route = {UINT64_MAX, lost.incarnation, 1, peer, false}}});
    }
    model.run_for(50ms);
    model.crash_worker(1);
    const std::size_t printed = model.output[1].size();
    CHECK(model.run_until([&] { return model.output[1].size() > printed + 51; },
                          replay_settings.resend_ticks * replay_settings.tick));
  }
}

TEST_CASE("a rank that is lost with its log takes all back to the coordinated checkpoint") {
  ReplayModel model{gossip(3, 200), often};
  await_coordinated(model);
  model.restart_logger(model.record.ranks[0].filled_log.member());
  model.kill(model.member_of(0));
  model.check_success();
  CHECK(model.has_said("rank 0 cannot go on: the record of its receives is not to be had"));
  CHECK(model.has_said("all ranks start again from their coordinated checkpoint"));
  CHECK(model.record.launch == 2);
  CHECK(began_at(model, 0) > 0);
}

TEST_CASE("a rank that is lost with both copies of its checkpoint takes all to the beginning") {
  ReplayModel model{ring(3, 100), often};
  await_coordinated(model);
  for (const MemberId holder : std::vector{model.record.ranks[1].checkpoint.at(0).holders}) {
    model.kill(holder);
  }
  model.check_success();
  CHECK(model.has_said("all ranks start again from the beginning"));
  CHECK(began_at(model, 0) == 0);
}

TEST_CASE("a checkpoint with one copy is not committed, and nobody trims for it") {
  ReplayModel model{ring(3, 150), often};
  model.copies_fail = true;
  model.run_for(1200ms);
  CHECK_FALSE(model.book.files.empty());
  CHECK(model.record.checkpoints == 0);
  CHECK(model.has_said("rank 0 could not checkpoint: no second member could take a copy"));
  model.kill(model.member_of(1));
  model.check_success();
  CHECK(model.starts() == Starts{1, 2, 1});
}

TEST_CASE("a replay that sends other messages is noticed, and all start again") {
  ReplayModel model{ring(3, 100), often};
  model.book.is_erratic = true;
  await_coordinated(model);
  model.run_for(100ms);
  model.crash_worker(1);
  model.check_success();
  CHECK(model.has_said("rank 1 has sent other messages in its replay"));
  CHECK(model.has_said("all ranks start again from the beginning"));
}

TEST_CASE("traffic that comes back damaged is not used") {
  for (const bool cut : {false, true}) {
    ReplayModel model{ring(2, 100), often};
    await_coordinated(model);
    Bytes& traffic =
        model.book.files.at(model.record.ranks[0].checkpoint.at(0).hash).traffic.back();
    traffic.resize(cut ? traffic.size() - 1 : traffic.size() + 1);
    model.crash_worker(0);
    model.check_success();
    CHECK(model.has_said("the messages in its checkpoint are damaged"));
  }
}

TEST_CASE("an evicted rank moves with its view, and repeats nothing") {
  ReplayModel model{farm(3, 100), {}};
  model.run_for(500ms);
  model.evict(0);
  model.check_success();
  CHECK(model.starts() == Starts{2, 1, 1});
  CHECK(model.book.sends == 400);
}

TEST_CASE("an evicted rank that comes to no safe point in its grace period is replayed") {
  ReplayModel model{{{{Act::Sort::compute, 0, false, 3000}}}, {.grace_ms = 1000}};
  model.run_for(500ms);
  model.evict(0);
  model.run_for(900ms);
  CHECK(model.starts() == Starts{1});
  model.run_for(300ms);
  CHECK(model.starts() == Starts{2});
  model.check_success();
}

TEST_CASE("a cancelled rank does not wait for a safe point") {
  ReplayModel model{{{{Act::Sort::compute, 0, false, 3000}}}, {}};
  model.run_for(500ms);
  bool has_left = false;
  model.filter = [&](const Envelope& mail) {
    has_left =
        has_left || (mail.to.role == Role::executor && mail.payload.is<msg::WorkerResults>());
    return true;
  };
  model.cancel();
  CHECK(model.run_until([&] { return has_left; }, 200ms));
}

TEST_CASE("with no replay nothing is logged or saved, and a loss starts all again") {
  ReplayModel model{gossip(3, 100), {.checkpoint_every_ms = 100, .no_replay = true}};
  model.filter = [](const Envelope& mail) {
    CHECK(mail.to.role != Role::logger);
    return true;
  };
  model.run_for(500ms);
  model.kill(model.member_of(1));
  model.check_success();
  CHECK(model.starts() == Starts{2, 2, 2});
  CHECK(model.book.files.empty());
}

void strike(ReplayModel& model) {
  const auto rank = static_cast<std::uint32_t>(model.random.below(model.book.acts.size()));
  const MemberId logger =
      model.record.ranks.empty() ? MemberId::none : model.record.ranks[rank].filled_log.member();
  const std::vector<std::function<void()>> faults{
      [&] { model.kill(model.member_of(rank)); },
      [&] { model.make_zombie(model.member_of(rank)); },
      [&] { model.crash_worker(rank); },
      [&] { model.evict(rank); },
      [&] { model.change_leader(); },
      [&] { logger == MemberId::none ? model.change_leader() : model.kill(logger); },
      [&] { model.restart_logger(logger == MemberId::none ? model.member_of(rank) : logger); }};
  faults[model.random.below(faults.size())]();
}

TEST_CASE("whatever is lost, no rank ends with a message that its sender has not sent") {
  const char* asked = std::getenv("MESH_REPLAY_SEEDS");
  const std::uint64_t seeds = asked == nullptr ? 150 : std::strtoull(asked, nullptr, 10);
  std::uint64_t replayed = 0;
  std::uint64_t coordinated = 0;
  for (std::uint64_t seed = 1; seed <= seeds; ++seed) {
    CAPTURE(seed);
    Random dice{seed};
    const int ranks = 1 + static_cast<int>(dice.below(5));
    const std::uint64_t bytes = dice.one_in(8) ? 40'000 : 10;
    const std::vector programs{ring(ranks, 80, bytes), farm(ranks, 80), gossip(ranks, 80, bytes)};
    ReplayModel model{programs[dice.below(3)],
                      {.checkpoint_every_ms = dice.below(4) * 150,
                       .message_log_bytes = dice.one_in(3) ? 50 * bytes : 0},
                      seed};
    model.loss = dice.below(3) * 40;
    for (std::uint64_t left = 1 + dice.below(8); left > 0; --left) {
      model.run_for(dice.between(0ms, dice.one_in(3) ? 10ms : 500ms));
      if (model.results.empty()) strike(model);
    }
    model.run_for(20s);
    model.loss = 0;
    model.check_success();
    replayed += model.has_said("from its checkpoint") ? 1 : 0;
    coordinated += model.has_said("coordinated checkpoint") ? 1 : 0;
  }
  CHECK(replayed > seeds / 5);
  CHECK(coordinated > 0);
}

}  // namespace
}  // namespace mesh::test
