// The items of a job that wait for a lease, with the attempt that each is due for.
#pragma once

#include <cstdint>
#include <map>

#include "base/ranges.hpp"

namespace mesh {

/// Items that can share a lease.
struct Lot {
  RangeSet items;
  std::uint32_t attempt = 1;
};

class Backlog {
 public:
  void add_fresh(const Range& range) { fresh_.insert(range); }
  void put_back(const RangeSet& items, std::uint32_t attempt);

  /// Up to `count` items. Those that came back go before fresh ones.
  Lot take(std::uint64_t count);
  /// Removes and returns those of the items that wait for this attempt.
  RangeSet claim(const RangeSet& items, std::uint32_t attempt);
  /// Removes and returns those of the items that wait at all.
  RangeSet remove(const RangeSet& items);

  std::uint64_t count() const;
  bool empty() const { return fresh_.empty() && returned_.empty(); }

  MESH_STATE(fresh_, returned_)

 private:
  RangeSet fresh_;
  /// By attempt. None is empty.
  std::map<std::uint32_t, RangeSet> returned_;
};

}  // namespace mesh
