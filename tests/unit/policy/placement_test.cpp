// Filters, scores and the ledger.
#include "policy/placement.hpp"

#include <doctest/doctest.h>

namespace mesh::placement_test {

constexpr MemberId ada{1};

msg::MemberView member() {
  const msg::Host host{.arch = "x86_64", .cpus = 4, .mem_bytes = 8ULL << 30U};
  return {.record = {{.id = ada, .name = "ada", .incarnation = 3, .host = {host}}},
          .presence = msg::Presence::alive,
          .incarnation = 3};
}

std::string why_not(const Demand& demand, const msg::MemberView& view) {
  const Filter* filter = first_rejection(demand, view);
  return filter == nullptr ? "" : filter->why(demand, view);
}

TEST_CASE("a member that cannot meet a demand says which part of it") {
  CHECK(why_not({.slot = {4, 8ULL << 30U}, .names = {"ada"}}, member()).empty());
  CHECK(why_not({.slot = {5}}, member()) == "an item needs 5 CPUs, and it has 4");
  CHECK(why_not({.slot = {1, 9ULL << 30U}}, member()) ==
        "an item needs 9GiB of memory, and it has 8GiB");
  CHECK(why_not({.names = {"bob"}}, member()) == "not named by --on");
  CHECK(why_not({.archs = {"aarch64"}}, member()) == "the program has no build for x86_64");
}

TEST_CASE("a member whose record is from an earlier start is still joining") {
  msg::MemberView view = member();
  view.incarnation = 4;
  CHECK(why_not({}, view) == "joining");
  view.presence = msg::Presence::lost;
  CHECK(why_not({}, view) == "lost");
}

TEST_CASE("the scarcer of CPUs and memory bounds the room") {
  Ledger ledger;
  ledger.set_capacity(ada, {8, 1000});
  ledger.regrant(ada, {1, 300}, 0, 2);
  CHECK(ledger.room(ada, {2, 0}) == 3);
  CHECK(ledger.room(ada, {1, 300}) == 1);
  ledger.set_capacity(ada, {1, 1000});
  CHECK(ledger.room(ada, {1, 0}) == 0);
  ledger.regrant(ada, {1, 300}, 2, 0);
  CHECK(ledger.granted(ada) == Resources{});
}

TEST_CASE("a member with no rate scores between a fast and a slow one") {
  Ledger ledger;
  ledger.set_capacity(ada, {4, 0});
  const double unmeasured = score(ledger, ada, std::nullopt, 100).total();
  CHECK(score(ledger, ada, 100, 100).total() > unmeasured);
  CHECK(score(ledger, ada, 10, 100).total() < unmeasured);
}

}  // namespace mesh::placement_test
