// What both ends of a lane agree on: its name, the form of its messages, and its bounds.
#pragma once

#include <cstdint>
#include <initializer_list>

#include "gangs/seat.hpp"
#include "schema/replay.hpp"

namespace mesh {

/// A lane as one end knows it: twice the rank at the other end, and one more for collectives.
enum class RankLane : std::uint32_t {};

constexpr RankLane lane_with(std::uint32_t rank, bool collective) {
  return RankLane{2 * rank + (collective ? 1 : 0)};
}
constexpr std::uint32_t rank_of(RankLane lane) {
  return raw(lane) / 2;
}
constexpr bool is_collective(RankLane lane) {
  return raw(lane) % 2 == 1;
}

/// Precedes each message. `sum` is that of all messages before it, so a receiver notices a sender
/// whose replay has not repeated what it sent at first.
struct MessageHead {
  std::uint32_t size = 0;
  std::uint32_t sum = 0;
};

std::uint32_t sum_after(std::uint32_t sum, ByteView message);

/// In bytes.
struct TrafficBounds {
  /// How far a lane may be sent beyond what has been taken, and beyond what has arrived.
  std::uint64_t window = 0;
  /// With this much that is taken and in no checkpoint, the scheduler is told.
  std::uint64_t log = 0;
  /// Sends wait while this much is not taken yet, or is taken and in no committed checkpoint.
  std::uint64_t hard = 0;

  /// From here on the receivers are asked directly, and do not wait for their turn.
  std::uint64_t urgent() const { return log + log / 2; }

  MESH_STATE(window, log, hard)
};

TrafficBounds traffic_bounds(const msg::JobSpec& spec);

/// Of the process at the other end, or 0 while there is none.
std::uint64_t incarnation_at(const RankSeat& seat, RankLane lane);
msg::RankRoute route_to(const RankSeat& seat, RankLane lane);

/// Mixes what one end believes about a lane. A sender adds that to its balance and a receiver
/// subtracts it, so the balances of a gang add up to 0 only if nothing is on its way.
std::uint64_t fingerprint(std::initializer_list<std::uint64_t> beliefs);

}  // namespace mesh
