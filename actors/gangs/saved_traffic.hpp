// The part of a program's checkpoint that its rank's actor writes and reads, as bytes. A log may
// hold gigabytes, and the actor shares its thread with the heartbeats, so both go piece by piece.
#pragma once

#include <deque>
#include <optional>
#include <vector>

#include "gangs/sent_log.hpp"

namespace mesh {

class TrafficPacker {
 public:
  TrafficPacker() = default;
  explicit TrafficPacker(const msg::SavedTraffic& head);

  bool is_done() const { return front_.size() == 0 && unpacked_.empty(); }
  /// `log` has been held since the head was taken from it.
  Bytes next_piece(const SentLog& log);

  MESH_STATE(front_, unpacked_)

 private:
  struct LaneStretch {
    RankLane lane{};
    std::uint64_t first = 0;
    std::uint64_t end = 0;

    MESH_STATE(lane, first, end)
  };

  /// What is left of the head and its size.
  ByteQueue front_;
  std::deque<LaneStretch> unpacked_;
};

struct UnpackedTraffic {
  msg::SavedTraffic head;
  /// The bytes of each lane in `head.sent`.
  std::vector<ByteQueue> sent;

  MESH_STATE(head, sent)
};

/// The pieces have been in the hands of a process, so they count only if all of them are sound.
class TrafficUnpacker {
 public:
  /// False once they cannot be sound, or be of a log with those bounds.
  bool add(ByteView piece, std::uint32_t ranks, const TrafficBounds& bounds);
  /// Nothing if some are missing.
  std::optional<UnpackedTraffic> finish() &&;

  MESH_STATE(total_bytes_, front_, traffic_, lane_)

 private:
  /// Returns what is left over.
  ByteView fill_lanes(ByteView bytes);

  std::uint64_t total_bytes_ = 0;
  /// Until the head is whole.
  Bytes front_;
  std::optional<UnpackedTraffic> traffic_;
  /// The first that lacks bytes.
  std::size_t lane_ = 0;
};

}  // namespace mesh
