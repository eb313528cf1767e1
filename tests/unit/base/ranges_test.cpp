// Range sets, against a set of single numbers.
#include "base/ranges.hpp"

#include <doctest/doctest.h>
#include <rapidcheck.h>

#include <set>

namespace mesh {
namespace {

std::set<std::uint64_t> numbers(const RangeSet& set) {
  std::set<std::uint64_t> all;
  for (const Range range : set) {
    for (auto number = range.first(); number < range.end(); ++number) all.insert(number);
  }
  return all;
}

TEST_CASE("a range set behaves as a set of numbers") {
  CHECK(rc::check([](const std::vector<std::tuple<bool, std::uint8_t, std::uint8_t>>& steps) {
    RangeSet set;
    std::set<std::uint64_t> model;
    for (const auto& [adding, first, span] : steps) {
      const Range range{first, std::uint64_t{first} + span % 16U};
      const std::set<std::uint64_t> inside(model.lower_bound(range.first()),
                                           model.lower_bound(range.end()));
      RC_ASSERT(numbers(set.within(range)) == inside);
      RC_ASSERT(set.contains(first) == model.contains(first));
      for (auto number = range.first(); number < range.end(); ++number) {
        adding ? (void)model.insert(number) : (void)model.erase(number);
      }
      adding ? set.insert(range) : set.erase(range);
      RC_ASSERT(numbers(set) == model);
      RC_ASSERT(set.count() == model.size());
    }
  }));
}

TEST_CASE("ranges that touch become one") {
  const RangeSet set{{0, 5}, {10, 1ULL << 63U}, {5, 10}};
  CHECK(set.pieces() == 1);
  CHECK(set.count() == 1ULL << 63U);
}

TEST_CASE("numbers are taken from either end") {
  RangeSet set{{0, 2}, {4, 6}, {8, 12}};
  CHECK((set.take_back(5) == RangeSet{{5, 6}, {8, 12}}));
  CHECK((set.take_front(3, 1) == RangeSet{Range{0, 2}}));
  CHECK((set.take_front(9) == RangeSet{Range{4, 5}}));
  CHECK(set.empty());
}

}  // namespace
}  // namespace mesh
