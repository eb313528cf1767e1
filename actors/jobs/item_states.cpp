// Splits and merges spans.
#include "jobs/item_states.hpp"

namespace mesh {

void ItemStates::split_at(std::uint64_t position) {
  const auto after = spans_.lower_bound(position);
  if (after == spans_.begin()) return;
  Span& before = std::prev(after)->second;
  if (before.range.end() <= position) return;
  spans_.emplace_hint(after, position, Span{{position, before.range.end()}, before.state});
  before.range = {before.range.first(), position};
}

Range ItemStates::set(const Range& range, const ItemState& state) {
  if (is_empty(range)) return {};
  split_at(range.first());
  split_at(range.end());
  auto after = spans_.erase(spans_.lower_bound(range.first()), spans_.lower_bound(range.end()));
  Range merged = range;
  Range changed = range;
  if (after != spans_.end() && after->first == range.end()) {
    changed = {changed.first(), after->second.range.end()};
    if (after->second.state == state) {
      merged = {merged.first(), changed.end()};
      after = spans_.erase(after);
    }
  }
  if (after != spans_.begin() && std::prev(after)->second.range.end() == range.first()) {
    changed = {std::prev(after)->first, changed.end()};
    if (std::prev(after)->second.state == state) {
      merged = {changed.first(), merged.end()};
      spans_.erase(std::prev(after));
    }
  }
  if (state != ItemState{}) spans_.emplace_hint(after, merged.first(), Span{merged, state});
  return changed;
}

std::vector<Span> ItemStates::in(const Range& range, std::size_t max_spans) const {
  std::vector<Span> found;
  auto place = spans_.upper_bound(range.first());
  if (place != spans_.begin() && std::prev(place)->second.range.end() > range.first()) --place;
  for (auto from = range.first(); from < range.end() && found.size() < max_spans;
       from = found.back().range.end()) {
    if (place != spans_.end() && place->first <= from) {
      found.push_back({overlap(place->second.range, range), place->second.state});
      ++place;
    } else {
      const std::uint64_t next_span = place == spans_.end() ? range.end() : place->first;
      found.push_back({{from, std::min(next_span, range.end())}, {}});
    }
  }
  return found;
}

}  // namespace mesh
