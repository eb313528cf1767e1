// What the readings of the whole fleet share. They still answer when no replica is in reach.
#pragma once

#include <cstdint>

#include "policy/cards.hpp"
#include "watch/readings.hpp"

namespace mesh::cli {

/// Whether the last answer, or the list of members, was read with no leader.
inline bool is_stale(const Reading& from) {
  return from.fleet.leader == MemberId::none || from.client.stale();
}

/// With no leader, a replica answers at once or is out of reach.
inline Asking asking_of(const Reading& from) {
  return from.fleet.leader == MemberId::none ? Asking{.patience = 2s} : Asking{};
}

/// Whether a reading goes on without the part that failed so.
inline bool can_spare(const Reading& from, const Error& error) {
  return from.fleet.leader == MemberId::none && error.fault == Fault::unavailable;
}

inline double gpus_in(std::uint64_t millis) {
  return static_cast<double>(millis) / whole_card;
}

}  // namespace mesh::cli
