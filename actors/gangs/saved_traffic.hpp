// The part of a program's checkpoint that its rank's actor writes and reads, as bytes.
#pragma once

#include <optional>
#include <vector>

#include "gangs/sent_log.hpp"

namespace mesh {

/// Cuts it into pieces for the process. `head` has the lanes of `log`.
std::vector<Bytes> pack_traffic(const msg::SavedTraffic& head, const SentLog& log);

/// The most that can come of a log with those bounds.
std::uint64_t max_traffic_bytes(const TrafficBounds& bounds);

struct UnpackedTraffic {
  msg::SavedTraffic head;
  /// The bytes of each lane in `head.sent`, within what was unpacked.
  std::vector<ByteView> sent;
};

/// It has been in the hands of a process, so this is nothing unless all of it is sound.
std::optional<UnpackedTraffic> unpack_traffic(ByteView bytes, std::uint32_t ranks);

}  // namespace mesh
