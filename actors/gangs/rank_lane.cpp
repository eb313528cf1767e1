// The sums, bounds and routes of lanes.
#include "gangs/rank_lane.hpp"

#include <algorithm>

#include "base/checksum.hpp"
#include "base/random.hpp"
#include "gangs/replay_settings.hpp"

namespace mesh {

std::uint32_t sum_after(std::uint32_t sum, ByteView message) {
  return crc32c(message, sum + static_cast<std::uint32_t>(message.size()) + 1);
}

TrafficBounds traffic_bounds(const msg::JobSpec& spec) {
  const ReplaySettings& settings = replay_settings;
  // No host has that much, and twice as much does not overflow.
  constexpr std::uint64_t max_log_bytes = std::uint64_t{1} << 50U;
  const std::uint64_t log = spec.message_log_bytes == 0
                                ? settings.default_log_bytes
                                : std::min(spec.message_log_bytes, max_log_bytes);
  return {.window = std::clamp(settings.all_windows_bytes / std::max(spec.ranks, 1U),
                               settings.min_window_bytes, settings.max_window_bytes),
          .log = log,
          .hard = 2 * log + settings.log_slack_bytes};
}

std::uint64_t incarnation_at(const RankSeat& seat, RankLane lane) {
  return seat.peer(rank_of(lane)) ? seat.orders.places[rank_of(lane)].incarnation() : 0;
}

msg::RankRoute route_to(const RankSeat& seat, RankLane lane) {
  return {seat.incarnation, incarnation_at(seat, lane), seat.launch, seat.rank,
          is_collective(lane)};
}

std::uint64_t fingerprint(std::initializer_list<std::uint64_t> beliefs) {
  std::uint64_t mixed = 0;
  for (const std::uint64_t belief : beliefs) mixed = Random{mixed + belief}.next();
  return mixed;
}

}  // namespace mesh
