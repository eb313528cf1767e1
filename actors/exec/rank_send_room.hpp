// How a rank's sends count against its RankSendRoom. Its process, its worker and its postbox each
// keep that count, and must agree.
#pragma once

#include <cstdint>

#include "schema/rank_process.hpp"

namespace mesh {

inline std::uint64_t room_taken_by(const msg::RankSend& send) {
  // So that empty messages are bounded too.
  constexpr std::uint64_t bytes_per_send = 64;
  return send.bytes.size() + bytes_per_send;
}

}  // namespace mesh
