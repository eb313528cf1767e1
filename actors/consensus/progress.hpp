// What a leader knows of one follower.
#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>

#include "base/state.hpp"
#include "consensus/raft_log.hpp"

namespace mesh {

struct Progress {
  enum class State : std::uint8_t {
    /// Heartbeats look for the place where the two logs part.
    probing,
    /// Entries are sent without waiting, as far as the window reaches past `durable`.
    streaming,
    /// It needs entries that the log no longer has.
    snapshot
  };

  State state = State::probing;
  /// The leader's log is on the follower's disk up to here.
  Index durable = 0;
  Index next = 1;
  /// The latest commit index that it was sent and could use.
  Index told_commit = 0;
  /// The latest round that it echoed.
  std::uint64_t round = 0;
  /// When it last answered this leader.
  std::optional<Instant> heard;
  /// It is due a message that asks for an answer.
  bool poll = true;
  /// Its entries are being read from the disk.
  bool fetching = false;
  /// Its disk is behind or failing, or it is said to be lost.
  bool busy = false;
  /// Since when each of its answers has said that its disk is behind or failing.
  std::optional<Instant> busy_since;

  /// The next heartbeat checks the follower's log at `index`.
  void probe(Index index) {
    state = State::probing;
    next = index + 1;
    durable = std::min(durable, index);
  }

  bool heard_since(Instant since) const { return heard && *heard >= since; }

  MESH_STATE(state, durable, next, told_commit, round, heard, poll, fetching, busy, busy_since)
};

}  // namespace mesh
