// Reads whole spaces from the store, a page at a time.
#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <optional>

#include "base/state.hpp"
#include "consensus/raft.hpp"
#include "schema/persist.hpp"

namespace mesh {

class Loader {
 public:
  /// Returns false for a row that is damaged.
  using Taker = std::function<bool(const msg::Row&)>;

  void add(msg::Space space) { starts_.emplace_back(space, 0, 0, 0); }

  bool done() const { return starts_.empty(); }
  msg::ReadSpan next_read(std::uint64_t max_bytes) const;
  Result<> take(const msg::SpanRows& page, const Taker& take_row);

  MESH_STATE(starts_)

 private:
  /// Where to go on in each space that is left.
  std::deque<msg::Key> starts_;
};

/// Builds Raft's state from the rows of Space::replica and then those of Space::raft.
class RaftRestorer {
 public:
  bool take(const msg::Row& row);
  /// Nothing if the log does not lead through the applied state.
  std::optional<RaftState> finish();

  MESH_STATE(state_, applied_)

 private:
  void begin_log(Position base);

  RaftState state_;
  msg::RaftApplied applied_;
};

}  // namespace mesh
