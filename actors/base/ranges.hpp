// Sets of numbers held as ranges, so that cost follows the ranges and not the numbers.
#pragma once

#include <algorithm>
#include <cstdint>
#include <initializer_list>
#include <map>
#include <vector>

#include "base/state.hpp"
#include "schema/base.hpp"

namespace mesh {

using msg::Range;

inline bool is_empty(const Range& range) {
  return range.end() <= range.first();
}

inline std::uint64_t length(const Range& range) {
  return is_empty(range) ? 0 : range.end() - range.first();
}

inline bool holds(const Range& range, std::uint64_t number) {
  return range.first() <= number && number < range.end();
}

/// Empty when they do not meet.
inline Range overlap(const Range& left, const Range& right) {
  const std::uint64_t first = std::max(left.first(), right.first());
  return {first, std::max(first, std::min(left.end(), right.end()))};
}

inline Range only(std::uint64_t number) {
  return {number, number + 1};
}

class RangeSet {
  using Map = std::map<std::uint64_t, std::uint64_t>;

 public:
  /// Yields the ranges in ascending order. They never touch.
  class Iterator {
   public:
    explicit Iterator(Map::const_iterator place) : place_(place) {}
    Range operator*() const { return {place_->first, place_->second}; }
    Iterator& operator++() {
      ++place_;
      return *this;
    }
    bool operator==(const Iterator&) const = default;

   private:
    Map::const_iterator place_;
  };

  RangeSet() = default;
  RangeSet(std::initializer_list<Range> ranges);
  explicit RangeSet(const std::vector<Range>& ranges);

  Iterator begin() const { return Iterator{ends_.begin()}; }
  Iterator end() const { return Iterator{ends_.end()}; }

  bool empty() const { return count_ == 0; }
  /// How many numbers.
  std::uint64_t count() const { return count_; }
  /// How many ranges.
  std::size_t pieces() const { return ends_.size(); }
  /// The lowest and the highest range of a set that is not empty.
  Range front() const { return *begin(); }
  Range back() const { return *Iterator{std::prev(ends_.end())}; }
  bool contains(std::uint64_t number) const;
  std::vector<Range> ranges() const;

  void insert(const Range& range);
  void insert(const RangeSet& other);
  void erase(const Range& range);
  void erase(const RangeSet& other);

  RangeSet within(const Range& range) const;
  RangeSet within(const RangeSet& other) const;

  /// Removes and returns the lowest `count` numbers, or fewer, in at most `max_pieces` ranges.
  RangeSet take_front(std::uint64_t count, std::size_t max_pieces = SIZE_MAX);
  RangeSet take_back(std::uint64_t count);

  bool operator==(const RangeSet&) const = default;
  MESH_STATE(ends_, count_)

 private:
  /// The first range that ends after `number`.
  Map::const_iterator reaching(std::uint64_t number) const;

  Map ends_;
  std::uint64_t count_ = 0;
};

}  // namespace mesh
