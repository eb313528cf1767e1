// Reads spans of rows from the store, a page at a time.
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

  enum class Reads : std::uint8_t { after_earlier_writes, at_once };

  Loader() = default;
  explicit Loader(Reads reads) : reads_(reads) {}

  void add(msg::Space space);
  void add(const msg::KeySpan& span) { spans_.push_back(span); }

  bool done() const { return spans_.empty(); }
  msg::ReadSpan next_read(std::uint64_t max_bytes) const;
  Result<> take(const msg::SpanRows& page, const Taker& take_row);

  MESH_STATE(reads_, spans_)

 private:
  Reads reads_ = Reads::after_earlier_writes;
  /// What is left to read.
  std::deque<msg::KeySpan> spans_;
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
