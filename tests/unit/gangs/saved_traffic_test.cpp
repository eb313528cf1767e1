// A rank's log on its way into a checkpoint and out of one.
#include "gangs/saved_traffic.hpp"

#include <doctest/doctest.h>

#include "base/random.hpp"
#include "gangs/replay_settings.hpp"
#include "replay_model.hpp"

namespace mesh::test::saved_traffic_test {

constexpr std::uint64_t piece_bytes = replay_settings.traffic_piece_bytes;
constexpr std::uint32_t ranks = 3;

Bytes all_of(const ByteQueue& queue) {
  Bytes bytes;
  queue.copy(queue.first(), queue.end(), bytes);
  return bytes;
}

/// A log of some pieces for each of two peers, and a lane with nothing in it between them.
struct Packed {
  Packed() {
    Random random(1);
    for (const std::uint32_t peer : {0U, 2U}) {
      Bytes message(2 * piece_bytes + 1000);
      for (std::uint8_t& byte : message) byte = static_cast<std::uint8_t>(random.next());
      log.add(lane_with(peer, false), message, seat);
    }
    log.on(lane_with(1, false), {}, seat, context);
    head.sent = log.save();
    log.hold(true);
  }

  std::vector<Bytes> pack() const {
    std::vector<Bytes> pieces;
    for (TrafficPacker packer{head}; !packer.is_done();) pieces.push_back(packer.next_piece(log));
    return pieces;
  }

  std::optional<UnpackedTraffic> unpack(const std::vector<Bytes>& pieces) const {
    TrafficUnpacker unpacker;
    for (const Bytes& piece : pieces) {
      if (!unpacker.add(piece, ranks, bounds)) return std::nullopt;
    }
    return std::move(unpacker).finish();
  }

  RankSeat seat{.launch = 1, .incarnation = 1};
  Context context{rank_at(MemberId{1}, LeaseId{1}), Instant{1h}, 0};
  TrafficBounds bounds = traffic_bounds({.ranks = ranks});
  SentLog log{bounds};
  msg::SavedTraffic head;
};

TEST_CASE_FIXTURE(Packed, "a log is saved as it was, though it is covered while it is written") {
  const RankLane lane = lane_with(2, false);
  const Bytes before = all_of(log.bytes_of(lane));
  const std::uint64_t end = before.size();
  log.on(lane, {.arrived = end, .taken = end, .covered = end}, seat, context);
  REQUIRE(log.bytes_of(lane).size() == 0);

  const std::vector<Bytes> pieces = pack();
  CHECK(pieces.size() == 5);
  const auto traffic = unpack(pieces);
  REQUIRE(traffic);
  CHECK((all_of(traffic->sent.at(0)) == all_of(log.bytes_of(lane_with(0, false)))));
  CHECK(traffic->sent.at(1).size() == 0);
  CHECK((all_of(traffic->sent.at(2)) == before));
}

TEST_CASE_FIXTURE(Packed, "traffic may come back cut anywhere, but not shorter or longer") {
  std::vector<Bytes> pieces = pack();
  const Bytes first = pieces.front();
  pieces.front().erase(pieces.front().begin(), pieces.front().begin() + 10);
  pieces.insert(pieces.begin(),
                {to_bytes(ByteView{first}.first(2)), to_bytes(ByteView{first}.subspan(2, 8))});
  CHECK(unpack(pieces));
  pieces.back().push_back(0);
  CHECK_FALSE(unpack(pieces));
  pieces.back().resize(pieces.back().size() - 2);
  CHECK_FALSE(unpack(pieces));
  CHECK_FALSE(unpack({pieces.front()}));
}

TEST_CASE("a rank passes a large log to its process a piece in each step, and starts from it") {
  using Sort = Act::Sort;
  std::vector<Act> sender(6, {Sort::send, 1, false, piece_bytes});
  for (int round = 0; round < 100; ++round) {
    sender.insert(sender.end(), {{.sort = Sort::compute, .size = 100}, {}});
  }
  std::vector<Act> receiver(6, {Sort::receive, 0});
  receiver.insert(receiver.begin(), {.sort = Sort::compute, .size = 20'000});
  ReplayModel model{{sender, receiver}, {.checkpoint_every_ms = 500}};
  int in_this_step = 0;
  int most_in_a_step = 0;
  model.filter = [&](const Envelope& mail) {
    if (mail.from.role == Role::rank && mail.payload.is<msg::RankTraffic>()) ++in_this_step;
    return true;
  };
  REQUIRE(model.run_until([&] {
    most_in_a_step = std::max(most_in_a_step, std::exchange(in_this_step, 0));
    return !model.record.ranks.empty() && !model.record.ranks[0].checkpoint.empty();
  }));
  CHECK(most_in_a_step == 1);
  CHECK(model.book.files.begin()->second.traffic.size() == 7);
  model.kill(model.member_of(0));
  model.check_success();
  CHECK(model.starts() == std::vector<std::uint32_t>{2, 1});
}

}  // namespace mesh::test::saved_traffic_test
