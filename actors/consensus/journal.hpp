// The replica's writes: where Raft's state lies among the rows, and what the store still owes.
#pragma once

#include <cstdint>
#include <deque>
#include <optional>
#include <string>
#include <vector>

#include "base/actor.hpp"
#include "consensus/raft.hpp"
#include "schema/persist.hpp"

namespace mesh {

namespace raft_key {

inline msg::Key ballot() {
  return {msg::Space::raft, 0, 0, 0};
}
inline msg::Key base() {
  return {msg::Space::raft, 0, 0, 1};
}
inline msg::Key entry(Index index) {
  return {msg::Space::raft, 1, 0, index};
}
/// The first of the replicated rows, so every snapshot opens with it.
inline msg::Key applied() {
  return {msg::Space::replica, 0, 0, 0};
}

}  // namespace raft_key

/// Nothing if the row is not a sound entry.
std::optional<Entry> entry_in(const msg::Row& row);

class Journal {
 public:
  /// Serials go on from `start`, which sets them apart from those of an earlier replica.
  explicit Journal(std::uint64_t start) : serial_(start), written_(start) {}

  /// Each returns the write's serial.
  std::uint64_t write(msg::Persist persist, Context& context);
  std::uint64_t write(const RaftWrite& write, Context& context);

  /// The latest of Raft's writes that this completes, if any.
  std::optional<std::uint64_t> on(const msg::Persisted& persisted, Instant now);
  void on(const msg::PersistStalled& stalled) { stall_ = stalled.why; }

  bool is_written(std::uint64_t serial) const { return serial <= written_; }
  std::uint64_t last_serial() const { return serial_; }
  Amount backlog() const { return {pending_.size(), pending_bytes_}; }
  /// For how long writes have waited with none of them completing.
  Duration silence(Instant now) const { return pending_.empty() ? Duration{} : now - progressed_; }
  /// Why the disk takes nothing, while that is so.
  const std::optional<std::string>& stall() const { return stall_; }

  MESH_STATE(serial_, written_, pending_, pending_bytes_, progressed_, stall_)

 private:
  struct Pending {
    std::uint64_t bytes;
    std::optional<std::uint64_t> raft_serial;

    MESH_STATE(bytes, raft_serial)
  };

  std::uint64_t serial_;
  std::uint64_t written_;
  std::deque<Pending> pending_;
  std::uint64_t pending_bytes_ = 0;
  Instant progressed_;
  std::optional<std::string> stall_;
};

}  // namespace mesh
