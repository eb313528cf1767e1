// Between an item's position in its job and the number that users know it by.
#pragma once

#include <cstdint>
#include <vector>

#include "base/ranges.hpp"
#include "schema/work.hpp"

namespace mesh {

/// Item numbers, and so positions, are below this. An endless job is one segment of this many.
constexpr std::uint64_t item_limit = std::uint64_t{1} << 63U;

class Numbering {
 public:
  explicit Numbering(std::vector<msg::Segment> segments);

  /// Whether the segments are not empty, ascend, do not overlap and stay below the limit.
  static bool sound(const std::vector<msg::Segment>& segments);

  std::uint64_t count() const { return starts_.back(); }
  std::uint64_t number_at(std::uint64_t position) const { return from(position).first(); }

  /// The rest of the segment that holds `position`, beginning there.
  msg::Segment from(std::uint64_t position) const;

  /// The positions of the items whose numbers are in a range.
  Range positions_of(const Range& numbers) const;

 private:
  std::uint64_t count_below(std::uint64_t number) const;

  std::vector<msg::Segment> segments_;
  /// Each segment's first position, and then the count.
  std::vector<std::uint64_t> starts_;
};

}  // namespace mesh
