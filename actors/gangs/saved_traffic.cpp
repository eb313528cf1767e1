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

/// The most that can come of a log with those bounds.
std::uint64_t max_traffic_bytes(const TrafficBounds& bounds) {
  // Each of a log's two parts may be overdrawn, and the head holds output.
  return 2 * bounds.hard + 4 * replay_settings.max_message_bytes;
}

}  // namespace

TrafficPacker::TrafficPacker(const msg::SavedTraffic& head) {
  const Payload packed = head;
  const auto size = static_cast<std::uint32_t>(packed.bytes().size());
  front_.append(std::bit_cast<std::array<std::uint8_t, sizeof size>>(size));
  front_.append(packed.bytes());
  for (const msg::SavedLane& lane : head.sent) {
    if (lane.first() == lane.end()) continue;
    unpacked_.push_back({RankLane{lane.lane()}, lane.first(), lane.end()});
  }
}

Bytes TrafficPacker::next_piece(const SentLog& log) {
  Bytes piece;
  const auto fill = [&](const ByteQueue& queue, std::uint64_t from, std::uint64_t end) {
    end = std::min(end, from + replay_settings.traffic_piece_bytes - piece.size());
    queue.copy(from, end, piece);
    return end;
  };
  front_.drop_before(fill(front_, front_.first(), front_.end()));
  while (!unpacked_.empty() && piece.size() < replay_settings.traffic_piece_bytes) {
    LaneStretch& stretch = unpacked_.front();
    stretch.first = fill(log.bytes_of(stretch.lane), stretch.first, stretch.end);
    if (stretch.first == stretch.end) unpacked_.pop_front();
  }
  return piece;
}

bool TrafficUnpacker::add(ByteView piece, std::uint32_t ranks, const TrafficBounds& bounds) {
  total_bytes_ += piece.size();
  if (total_bytes_ > max_traffic_bytes(bounds)) return false;
  if (traffic_) return fill_lanes(piece).empty();

  front_.insert(front_.end(), piece.begin(), piece.end());
  std::uint32_t size = 0;
  if (front_.size() < sizeof size) return true;
  std::memcpy(&size, front_.data(), sizeof size);
  if (front_.size() - sizeof size < size) return true;
  const Bytes front = std::exchange(front_, {});
  auto head = decode<msg::SavedTraffic>(ByteView{front}.subspan(sizeof size, size));
  if (!head || !are_sound(head->sent, ranks) || !are_sound(head->taken, ranks) ||
      head->receives > max_offset) {
    return false;
  }
  traffic_ = UnpackedTraffic{.head = std::move(*head)};
  for (const msg::SavedLane& lane : traffic_->head.sent) traffic_->sent.emplace_back(lane.first());
  return fill_lanes(ByteView{front}.subspan(sizeof size + size)).empty();
}

ByteView TrafficUnpacker::fill_lanes(ByteView bytes) {
  for (; lane_ < traffic_->sent.size(); ++lane_) {
    ByteQueue& queue = traffic_->sent[lane_];
    const std::uint64_t missing = traffic_->head.sent[lane_].end() - queue.end();
    const ByteView part = bytes.first(std::min<std::uint64_t>(bytes.size(), missing));
    queue.append(part);
    bytes = bytes.subspan(part.size());
    if (part.size() < missing) break;
  }
  return bytes;
}

std::optional<UnpackedTraffic> TrafficUnpacker::finish() && {
  if (!traffic_ || lane_ < traffic_->sent.size()) return std::nullopt;
  return std::move(traffic_);
}

}  // namespace mesh
