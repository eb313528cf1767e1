// Looks positions and numbers up in a job's segments.
#include "exec/numbering.hpp"

#include <algorithm>

namespace mesh {

Numbering::Numbering(std::vector<msg::Segment> segments)
    : segments_(std::move(segments)), starts_{0} {
  for (const auto& segment : segments_) starts_.push_back(starts_.back() + segment.count());
}

bool Numbering::sound(const std::vector<msg::Segment>& segments) {
  std::uint64_t lowest = 0;
  for (const auto& segment : segments) {
    if (segment.count() == 0 || segment.step() == 0) return false;
    if (segment.first() < lowest || segment.first() >= item_limit) return false;
    if (segment.count() - 1 > (item_limit - 1 - segment.first()) / segment.step()) return false;
    lowest = segment.first() + (segment.count() - 1) * segment.step() + 1;
  }
  return true;
}

msg::Segment Numbering::from(std::uint64_t position) const {
  const auto after = std::upper_bound(starts_.begin(), starts_.end(), position);
  const auto index = static_cast<std::size_t>(after - starts_.begin()) - 1;
  const msg::Segment& segment = segments_.at(index);
  const std::uint64_t skipped = position - starts_[index];
  return {segment.first() + skipped * segment.step(), segment.step(), segment.count() - skipped};
}

std::uint64_t Numbering::count_below(std::uint64_t number) const {
  const auto after = std::partition_point(segments_.begin(), segments_.end(),
                                          [&](const auto& one) { return one.first() < number; });
  if (after == segments_.begin()) return 0;
  const auto index = static_cast<std::size_t>(after - segments_.begin()) - 1;
  const msg::Segment& last = segments_[index];
  return starts_[index] + std::min(last.count(), (number - last.first() - 1) / last.step() + 1);
}

Range Numbering::positions_of(const Range& numbers) const {
  return {count_below(numbers.first()), count_below(numbers.end())};
}

}  // namespace mesh
