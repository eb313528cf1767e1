// The hash index agrees with the order beside it.
#include "base/indexed_map.hpp"

#include <doctest/doctest.h>

#include "base/random.hpp"

namespace mesh::test::indexed_map_test {

/// Eight of these share each hash.
struct Crowded {
  std::uint64_t number = 0;

  std::uint64_t hash() const { return number / 8; }
  bool operator==(const Crowded&) const = default;
  bool operator<(const Crowded& other) const { return number < other.number; }
};

TEST_CASE_TEMPLATE("an indexed map finds what a plain one does", Key, std::uint64_t, Crowded) {
  constexpr std::uint64_t keys = 120;
  Random random(1);
  IndexedMap<Key, int> indexed;
  std::map<Key, int> plain;
  for (int step = 1; step <= 3000; ++step) {
    const Key key{random.below(keys)};
    if (random.one_in(2)) {
      indexed[key] = plain[key] = step;
    } else {
      indexed.erase(key);
      plain.erase(key);
    }
    if (step % 500 == 0) indexed = IndexedMap<Key, int>{indexed};
    std::map<Key, int> found;
    for (std::uint64_t number = 0; number < keys; ++number) {
      if (indexed.contains(Key{number})) found[Key{number}] = indexed.at(Key{number});
    }
    REQUIRE((found == plain && indexed.ordered() == plain));
  }
  CHECK_THROWS_AS(indexed.at(Key{keys}), std::out_of_range);
  indexed.clear();
  CHECK((indexed.find(Key{0}) == indexed.end()));
}

TEST_CASE("an arrival map keeps the order of its keys' coming, and so does its copy") {
  ArrivalMap<std::uint64_t, int> arrivals;
  for (const std::uint64_t key : {7U, 3U, 9U, 3U, 1U}) ++arrivals[key];
  arrivals.erase(9);
  arrivals.move_to_back(arrivals.find(7));
  const auto copy = arrivals;
  arrivals.clear();
  using Entries = std::vector<std::pair<std::uint64_t, int>>;
  CHECK((Entries(copy.begin(), copy.end()) == Entries{{3, 2}, {1, 1}, {7, 1}}));
  CHECK(copy.at(3) == 2);
  CHECK_FALSE(copy.contains(9));
}

}  // namespace mesh::test::indexed_map_test
