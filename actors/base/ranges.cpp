// Set operations on ranges.
#include "base/ranges.hpp"

namespace mesh {

RangeSet::RangeSet(std::initializer_list<Range> ranges) {
  for (const Range& range : ranges) insert(range);
}

RangeSet::RangeSet(const std::vector<Range>& ranges) {
  for (const Range& range : ranges) insert(range);
}

RangeSet::Map::const_iterator RangeSet::reaching(std::uint64_t number) const {
  const auto after = ends_.upper_bound(number);
  return after != ends_.begin() && std::prev(after)->second > number ? std::prev(after) : after;
}

bool RangeSet::contains(std::uint64_t number) const {
  const auto found = reaching(number);
  return found != ends_.end() && found->first <= number;
}

std::vector<Range> RangeSet::ranges() const {
  std::vector<Range> all;
  all.reserve(ends_.size());
  for (const Range range : *this) all.push_back(range);
  return all;
}

void RangeSet::insert(const Range& range) {
  if (is_empty(range)) return;
  std::uint64_t first = range.first();
  std::uint64_t end = range.end();
  auto place = first == 0 ? ends_.begin() : reaching(first - 1);
  while (place != ends_.end() && place->first <= end) {
    first = std::min(first, place->first);
    end = std::max(end, place->second);
    count_ -= place->second - place->first;
    place = ends_.erase(place);
  }
  ends_.emplace_hint(place, first, end);
  count_ += end - first;
}

void RangeSet::insert(const RangeSet& other) {
  for (const Range range : other) insert(range);
}

void RangeSet::erase(const Range& range) {
  if (is_empty(range)) return;
  auto place = reaching(range.first());
  while (place != ends_.end() && place->first < range.end()) {
    const Range old{place->first, place->second};
    place = ends_.erase(place);
    count_ -= length(overlap(old, range));
    if (old.first() < range.first()) ends_.emplace_hint(place, old.first(), range.first());
    if (old.end() > range.end()) ends_.emplace_hint(place, range.end(), old.end());
  }
}

void RangeSet::erase(const RangeSet& other) {
  for (const Range range : other) erase(range);
}

RangeSet RangeSet::within(const Range& range) const {
  RangeSet common;
  for (auto place = reaching(range.first()); place != ends_.end() && place->first < range.end();
       ++place) {
    common.insert(overlap({place->first, place->second}, range));
  }
  return common;
}

RangeSet RangeSet::within(const RangeSet& other) const {
  const bool other_is_smaller = other.pieces() < pieces();
  const RangeSet& few = other_is_smaller ? other : *this;
  const RangeSet& many = other_is_smaller ? *this : other;
  RangeSet common;
  for (const Range range : few) common.insert(many.within(range));
  return common;
}

RangeSet RangeSet::take_front(std::uint64_t count, std::size_t max_pieces) {
  RangeSet taken;
  while (!empty() && taken.count() < count && taken.pieces() < max_pieces) {
    const Range low = front();
    const Range piece{low.first(), low.first() + std::min(length(low), count - taken.count())};
    taken.insert(piece);
    erase(piece);
  }
  return taken;
}

RangeSet RangeSet::take_back(std::uint64_t count) {
  RangeSet taken;
  while (!empty() && taken.count() < count) {
    const Range high = back();
    const Range piece{high.end() - std::min(length(high), count - taken.count()), high.end()};
    taken.insert(piece);
    erase(piece);
  }
  return taken;
}

}  // namespace mesh
