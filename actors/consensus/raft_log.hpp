// The Raft log as memory knows it: every entry's term and size, and the latest entries whole.
#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <optional>

#include "base/ids.hpp"
#include "base/payload.hpp"
#include "base/state.hpp"
#include "consensus/settings.hpp"
#include "schema/raft.hpp"

namespace mesh {

using Index = std::uint64_t;
using Seats = msg::RaftSeats;
using msg::EntryType;

bool votes(const Seats& seats, MemberId member);
bool is_seated(const Seats& seats, MemberId member);

struct Position {
  Index index = 0;
  Term term = Term::none;

  bool operator==(const Position&) const = default;

  MESH_STATE(index, term)
};

/// Copies share the command's bytes.
struct Entry {
  Term term = Term::none;
  EntryType type = EntryType::command;
  std::uint64_t request = 0;
  std::uint64_t wall_ms = 0;
  Payload command;

  MESH_STATE(term, type, request, wall_ms, command)
};

msg::RaftEntry to_wire(const Entry& entry);
/// Nothing if it should hold seats and does not.
std::optional<Entry> from_wire(msg::RaftEntry entry);

class RaftLog {
 public:
  RaftLog() = default;
  /// A log with no entries after `base`. `seats` are in force from `seated_at`.
  RaftLog(Position base, Index seated_at, Seats seats);

  /// The last entry that was dropped from the front. Its term is still known.
  const Position& base() const { return base_; }
  Index last() const { return base_.index + slots_.size(); }
  /// For an index from the base through the last.
  Term term(Index index) const;
  bool contains(const Position& position) const;
  /// The last index up to `position`'s whose term is no later than its; below the base if none.
  Index last_not_after(const Position& position) const;

  /// The entries after `after` through `through`, as far as the log has them.
  Amount between(Index after, Index through) const;
  /// The first index at which the entries after `after` reach `limit`, or else the last.
  Index reach(Index after, const Amount& limit) const;
  /// The last index after which the entries through `through` reach `limit`, or else the base.
  Index reach_back(Index through, const Amount& limit) const;

  /// Entries up to here are on disk only.
  Index released() const { return last() - held_.size(); }
  const Entry& at(Index index) const;

  /// Seats take effect when they are appended, and lose it when they are truncated.
  const Seats& seats() const { return seats_.rbegin()->second; }
  Index seats_index() const { return seats_.rbegin()->first; }
  /// For an index that is not released.
  const Seats& seats_at(Index index) const;

  void append(Entry entry);
  void truncate_after(Index index);
  void release_through(Index index);
  void compact_through(Index index);

  MESH_STATE(base_, base_bytes_, slots_, held_, seats_)

 private:
  struct Slot {
    Term term;
    /// The size of all entries through this one, from some start.
    std::uint64_t end_bytes;

    MESH_STATE(term, end_bytes)
  };

  std::uint64_t end_bytes(Index index) const;

  Position base_;
  std::uint64_t base_bytes_ = 0;
  std::deque<Slot> slots_;
  std::deque<Entry> held_;
  std::map<Index, Seats> seats_{{0, Seats{}}};
};

}  // namespace mesh
