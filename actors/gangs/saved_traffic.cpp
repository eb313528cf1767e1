// Packs and checks the traffic in a checkpoint.
#include "gangs/saved_traffic.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>

#include "gangs/replay_settings.hpp"

namespace mesh {
namespace {

/// No run gets there, and nothing that is added to such an offset overflows.
constexpr std::uint64_t max_offset = std::uint64_t{1} << 62U;

bool are_sound(const std::vector<msg::SavedLane>& lanes, std::uint32_t ranks) {
  std::uint32_t next = 0;
  for (const msg::SavedLane& lane : lanes) {
    if (lane.lane() < next || rank_of(RankLane{lane.lane()}) >= ranks) return false;
    if (lane.first() > lane.end() || lane.end() > max_offset) return false;
    next = lane.lane() + 1;
  }
  return true;
}

}  // namespace

std::vector<Bytes> pack_traffic(const msg::SavedTraffic& head, const SentLog& log) {
  const Payload packed = head;
  const auto size = static_cast<std::uint32_t>(packed.bytes().size());
  ByteQueue front;
  front.append(std::bit_cast<std::array<std::uint8_t, sizeof size>>(size));
  front.append(packed.bytes());

  std::vector<Bytes> pieces;
  const auto add = [&](const ByteQueue& queue) {
    constexpr std::uint64_t piece_bytes = replay_settings.traffic_piece_bytes;
    for (std::uint64_t from = queue.first(); from < queue.end();) {
      if (pieces.empty() || pieces.back().size() == piece_bytes) pieces.emplace_back();
      const std::uint64_t to = std::min(queue.end(), from + piece_bytes - pieces.back().size());
      queue.copy(std::exchange(from, to), to, pieces.back());
    }
  };
  add(front);
  for (const msg::SavedLane& lane : head.sent) add(log.bytes_of(RankLane{lane.lane()}));
  return pieces;
}

std::uint64_t max_traffic_bytes(const TrafficBounds& bounds) {
  // Each of a log's two parts may be overdrawn, and the head holds output.
  return 2 * bounds.hard + 4 * replay_settings.max_message_bytes;
}

std::optional<UnpackedTraffic> unpack_traffic(ByteView bytes, std::uint32_t ranks) {
  std::uint32_t size = 0;
  if (bytes.size() < sizeof size) return std::nullopt;
  std::memcpy(&size, bytes.data(), sizeof size);
  bytes = bytes.subspan(sizeof size);
  if (bytes.size() < size) return std::nullopt;
  auto head = decode<msg::SavedTraffic>(bytes.first(size));
  if (!head || !are_sound(head->sent, ranks) || !are_sound(head->taken, ranks) ||
      head->receives > max_offset) {
    return std::nullopt;
  }
  bytes = bytes.subspan(size);

  UnpackedTraffic traffic{.head = std::move(*head)};
  for (const msg::SavedLane& lane : traffic.head.sent) {
    const std::uint64_t length = lane.end() - lane.first();
    if (bytes.size() < length) return std::nullopt;
    traffic.sent.push_back(bytes.first(length));
    bytes = bytes.subspan(length);
  }
  if (!bytes.empty()) return std::nullopt;
  return traffic;
}

}  // namespace mesh
