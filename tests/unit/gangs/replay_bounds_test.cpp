// The bounds of a program's inboxes and logs, the turns of its checkpoints, and its deadlocks.
#include <doctest/doctest.h>

#include "gangs/rank_inbox.hpp"
#include "gangs/replay_settings.hpp"
#include "replay_model.hpp"
#include "schema/gangs.hpp"
#include "schema/replay.hpp"

namespace mesh::test {
namespace {

using Sort = Act::Sort;
using Acts = std::vector<Act>;

constexpr std::uint64_t mebibyte = std::uint64_t{1} << 20U;

Acts times(std::size_t count, const Acts& acts) {
  Acts all;
  for (; count > 0; --count) all.insert(all.end(), acts.begin(), acts.end());
  return all;
}

Acts operator+(Acts first, const Acts& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

Acts pause_for(std::uint64_t ms) {
  return {{.sort = Sort::compute, .size = ms}};
}

bool fails_with(ReplayModel& model, std::string_view words) {
  REQUIRE(model.run_to_end());
  INFO(model.failure());
  return model.failure().find(words) != std::string::npos;
}

TEST_CASE("the largest messages arrive in small packets, also from any source and with losses") {
  const Acts send{{Sort::send, 0, false, replay_settings.max_message_bytes - 8}};
  ReplayModel model{{times(2, {{Sort::receive, Act::any}}), send, send}, {}};
  model.loss = 30;
  model.filter = [](const Envelope& mail) {
    if (!mail.payload.is<msg::RankPacket>()) return true;
    CHECK(mail.payload.bytes().size() < (mail.bulk ? mebibyte : mebibyte / 16));
    return true;
  };
  model.check_success();
}

TEST_CASE("a flood from one rank is held to a window, and another's message gets past it") {
  const Acts flood = times(40, {{Sort::send, 0, false, mebibyte / 4}});
  ReplayModel model{
      {Acts{{Sort::receive, 2}, {Sort::print}} + pause_for(1000) + times(40, {{Sort::receive, 1}}),
       flood, pause_for(200) + Acts{{Sort::send, 0}}},
      {}};
  std::uint64_t furthest = 0;
  model.filter = [&](const Envelope& mail) {
    const auto packet = mail.payload.as<msg::RankPacket>();
    if (packet) furthest = std::max(furthest, packet->offset + packet->bytes.size());
    return true;
  };
  REQUIRE(model.run_until([&] { return !model.output[0].empty(); }, 1s));
  CHECK(furthest == replay_settings.max_window_bytes);
  model.check_success();
}

TEST_CASE("small packets behind a gap are kept only up to a number") {
  constexpr std::uint64_t window = 16U << 10U;
  RankSeat seat{.launch = 1, .incarnation = 1};
  seat.orders = {.launch = 1, .places = {{LeaseId{1}, MemberId{1}, 1}}};
  Context context{rank_at(MemberId{1}, LeaseId{1}), Instant{1h}, 0};
  RankInbox inbox{window};
  const RankLane lane = lane_with(0, false);
  for (std::uint64_t offset = 1; offset <= window; ++offset) {
    inbox.on(lane, {.offset = offset % window, .bytes = {0}}, seat, context);
  }
  inbox.send_all_receipts(seat, context);
  const Payload& receipt = std::get<effect::Send>(context.effects().back()).envelope.payload;
  CHECK(receipt.as<msg::RankReceipt>().value().arrived == 1 + window / 128);
}

TEST_CASE("a log at its bound makes its receiver checkpoint, and nobody else") {
  const Acts sender = times(100, pause_for(20) + Acts{{Sort::send, 1, false, 1000}, {}});
  ReplayModel model{{sender, times(100, {{Sort::receive, 0}, {}})}, {.message_log_bytes = 20'000}};
  model.check_success();
  CHECK(model.record.ranks[0].checkpoint.empty());
  CHECK(model.record.ranks[1].checkpoint.at(0).serial >= 3);
  CHECK(model.record.ranks[1].checkpoint.at(0).serial <= 5);
}

TEST_CASE("ranks that fill their logs faster than any scheduler could call still go on") {
  const auto exchange = [](int peer) {
    return times(200, {{Sort::send, peer, false, mebibyte / 4}, {Sort::receive, peer}, {}});
  };
  ReplayModel model{{exchange(1), exchange(0)}, {.message_log_bytes = mebibyte}};
  model.filter = [&](const Envelope& mail) {
    const auto orders = mail.payload.as<msg::GangOrders>();
    return !orders || orders->checkpoint_call == 0 ||
           model.record.ranks[0].marked + model.record.ranks[1].marked > 0;
  };
  model.check_success();
}

TEST_CASE("ranks checkpoint one at a time, and one with no safe point holds up nobody for long") {
  const Acts busy = times(500, pause_for(10) + Acts{Act{}});
  ReplayModel model{{pause_for(5000), busy, {}, busy}, {.checkpoint_every_ms = 500}};
  model.filter = [&](const Envelope& mail) {
    if (mail.payload.is<msg::RankAtRest>())
      CHECK(model.record.checkpoints == model.book.files.size());
    return true;
  };
  model.check_success();
  CHECK(model.record.ranks[1].marked >= 7);
  CHECK(model.record.ranks[3].marked >= 7);
  CHECK(model.record.coordinated_at > 0);
}

TEST_CASE("a full log whose receiver has no safe point fails the gang, and says what to do") {
  const Acts sender = times(50, {{Sort::send, 1, false, mebibyte}, {Sort::receive, 1}});
  const Acts receiver = times(50, {{Sort::receive, 0}, {Sort::send, 0}});
  ReplayModel model{{sender, receiver}, {.message_log_bytes = mebibyte}};
  CHECK(fails_with(model, "since rank 1 has made no checkpoint; call mesh_safe_point"));
  ReplayModel unlogged{{sender, receiver}, {.no_replay = true, .message_log_bytes = mebibyte}};
  unlogged.check_success();
}

TEST_CASE("ranks that only send fail once they have no room") {
  const auto flood = [](int peer) { return times(50, {{Sort::send, peer, false, mebibyte}}); };
  ReplayModel model{{flood(1), flood(0)}, {.message_log_bytes = mebibyte}};
  CHECK(fails_with(model, "that rank 1 and others have not received"));
}

TEST_CASE("a receive from a rank that has finished fails, though others still compute") {
  ReplayModel model{{times(2, {{Sort::receive, 1}}), {{Sort::send, 0}}, pause_for(3'600'000)}, {}};
  CHECK(fails_with(model, "it waits for a message from rank 1, which has finished"));
  ReplayModel barrier{{{{Sort::receive, 1, true}}, {{Sort::send, 0}}}, {}};
  CHECK(fails_with(barrier, "it waits in a barrier or an all-reduce for rank 1"));
}

TEST_CASE("ranks that all wait fail, also when mail is lost") {
  for (std::uint64_t seed = 1; seed <= 10; ++seed) {
    auto acts = gossip(3, 5);
    acts[0].push_back({Sort::receive, Act::any});
    acts[1].push_back({Sort::receive, 0});
    ReplayModel model{acts, {.no_replay = seed % 2 == 0}, seed};
    model.loss = 10;
    CHECK(fails_with(model, "from any rank, and every other rank waits too or has finished"));
  }
}

TEST_CASE("ranks that wait for a long computation, or for a message that is held up, do not fail") {
  const Acts asker{{Sort::receive, 1}, {Sort::send, 1}};
  ReplayModel model{{asker, pause_for(20'000) + Acts{{Sort::send, 0}, {Sort::receive, 0}}}, {}};
  const Instant heals = model.now() + 60s;
  model.filter = [&](const Envelope& mail) {
    return !mail.payload.is<msg::RankPacket>() || model.now() > heals;
  };
  model.check_success();
}

}  // namespace
}  // namespace mesh::test
