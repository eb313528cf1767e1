// Turns the changed pieces of a view into the list of a round.
#include "service/program_view.hpp"

#include <algorithm>

namespace mesh::worker {
namespace {

/// So that their list stays well within a frame.
constexpr std::size_t most_ranges = std::size_t{256} << 10U;

constexpr std::uint64_t least_gap_bytes = 4096;

/// Cuts sorted ranges off at `end`, and joins those that are at most `gap` apart.
std::vector<Range> joined(const std::vector<Range>& ranges, std::uint64_t gap, std::uint64_t end) {
  std::vector<Range> result;
  for (const Range& whole : ranges) {
    const Range range = overlap(whole, {0, end});
    if (is_empty(range)) continue;
    if (result.empty() || range.first() > result.back().end() + gap) result.push_back(range);
    result.back() = {result.back().first(), std::max(result.back().end(), range.end())};
  }
  return result;
}

}  // namespace

msg::ViewChanges changes_of(std::vector<Range> ranges, std::uint64_t view_bytes) {
  std::sort(ranges.begin(), ranges.end(),
            [](const Range& left, const Range& right) { return left.first() < right.first(); });
  ranges = joined(ranges, 0, view_bytes);
  for (std::uint64_t gap = least_gap_bytes; ranges.size() > most_ranges; gap *= 2) {
    ranges = joined(ranges, gap, view_bytes);
  }
  return {.ranges = std::move(ranges), .view_bytes = view_bytes};
}

}  // namespace mesh::worker
