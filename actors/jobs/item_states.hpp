// Where each item of a job stands, held as spans of items that are alike.
#pragma once

#include <cstdint>
#include <map>
#include <vector>

#include "base/ranges.hpp"
#include "schema/job_book.hpp"

namespace mesh {

using msg::ItemStatus;

struct ItemState {
  ItemStatus status = ItemStatus::open;
  /// How often `retry` has set its result aside. It has at most one result in each round.
  std::uint32_t round = 0;
  /// Failed attempts, and losses of what ran it. Both are 0 once it is done, so that spans merge.
  std::uint32_t tries = 0;
  std::uint32_t crashes = 0;
  /// Its result has a payload or files that only the fleet has.
  bool unfetched = false;

  bool operator==(const ItemState&) const = default;

  MESH_STATE(status, round, tries, crashes, unfetched)
};

struct Span {
  Range range;
  ItemState state;

  MESH_STATE(range, state)
};

/// Every item starts open. Only the others take memory.
class ItemStates {
 public:
  /// Returns a range that holds the first item of every span that was added, changed or removed.
  Range set(const Range& range, const ItemState& state);

  /// The spans of a range, in order and without gaps, up to a count.
  std::vector<Span> in(const Range& range, std::size_t max_spans = SIZE_MAX) const;

  std::size_t pieces() const { return spans_.size(); }

  MESH_STATE(spans_)

 private:
  /// Makes sure that no span reaches across a position.
  void split_at(std::uint64_t position);

  std::map<std::uint64_t, Span> spans_;
};

}  // namespace mesh
