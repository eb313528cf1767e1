// Needs for cards, their packing, and their place in the ledger.
#include "policy/cards.hpp"

#include <doctest/doctest.h>

#include "policy/placement.hpp"

namespace mesh::cards_test {

constexpr MemberId ada{1};
constexpr std::uint64_t gib = std::uint64_t{1} << 30U;

msg::MemberView member_with(const std::vector<std::uint64_t>& cards_gib, std::uint32_t cpus = 4) {
  msg::Host host{.arch = "x86_64", .cpus = cpus, .no_gpus = cards_gib.empty() ? "no driver" : ""};
  for (const std::uint64_t size : cards_gib) host.gpus.push_back({.mem_bytes = size * gib});
  return {.record = {{.id = ada, .incarnation = 1, .host = {host}}},
          .presence = msg::Presence::alive,
          .incarnation = 1};
}

std::string why_not(const Demand& demand, const msg::MemberView& view) {
  const Filter* filter = first_rejection(demand, view);
  return filter == nullptr ? "" : filter->why(demand, view);
}

TEST_CASE("memory is booked as its part of each card, rounded up") {
  const CardNeed need{.mem_bytes = 8 * gib};
  CHECK(need.millis_on({.mem_bytes = 32 * gib}) == 250);
  CHECK(need.millis_on({.mem_bytes = 24 * gib}) == 334);
  CHECK(need.millis_on({.mem_bytes = 8 * gib}) == whole_card);
  CHECK(need.millis_on({.mem_bytes = 4 * gib}) == 0);
  CHECK(CardNeed{500, 8 * gib}.millis_on({.mem_bytes = 32 * gib}) == 500);
  CHECK(CardNeed{0, 1}.millis_on({.mem_bytes = 32 * gib}) == 1);
}

TEST_CASE("a share goes on the fullest card with room, and never spans two") {
  msg::MemberView view = member_with({8, 8, 8});
  CHECK(pack_cards({250}, view, {{1, 500}, {2, 800}}) == CardShares{{1, 250}});
  CHECK(!pack_cards({600}, view, {{0, 500}, {1, 500}, {2, 500}}));
  CHECK(pack_cards({2000}, view, {{1, 1}}) == CardShares{{0, 1000}, {2, 1000}});
  view.load = {{.gpus = {{.foreign = true}, {.set_aside = "it fell off the bus"}}}};
  CHECK(pack_cards({1000}, view, {}) == CardShares{{2, 1000}});
}

TEST_CASE("a member without the cards says what it lacks") {
  CHECK(why_not({.cards = {1000}}, member_with({})) == "it has no GPU: no driver");
  CHECK(why_not({.cards = {2000}}, member_with({8})) == "an item needs 2 GPUs, and it has 1");
  CHECK(why_not({.cards = {0, 9 * gib}}, member_with({8})) ==
        "an item needs a GPU with 9GiB, and it has none so large");
  CHECK(why_not({.cards = {250}}, member_with({8})).empty());
}

TEST_CASE("a build for GPUs needs a card and no CPU") {
  CHECK(why_not({.slot = {1}, .has_kernels = true}, member_with({8}, 0)).empty());
  CHECK(why_not({.slot = {1}, .has_kernels = true}, member_with({})) == "it has no GPU: no driver");
  const Demand both{.slot = {1}, .archs = {"aarch64"}, .has_kernels = true};
  CHECK(why_not(both, member_with({8})).empty());
  CHECK(why_not(both, member_with({})) == "the program has no build for x86_64");
}

TEST_CASE("the ledger books each card apart, and services come first") {
  Ledger ledger;
  ledger.set_capacity(ada, capacity_of(member_with({8, 8}).record.front()));
  const Resources quarter{.cards = {{0, 250}}};
  ledger.regrant(ada, quarter, 0, 3);
  CHECK(ledger.room(ada, quarter) == 1);
  CHECK(ledger.room(ada, {.cards = {{1, 250}}}) == 4);
  CHECK(ledger.room(ada, {.cards = {{2, 250}}}) == 0);
  ledger.reserve({{ada, {.cards = {{0, 500}}}}});
  CHECK(ledger.room(ada, quarter) == 0);
  CHECK(ledger.overdrawn(ada, quarter));
  CHECK(!ledger.overdrawn(ada, {.cpus = 1}));
  ledger.regrant(ada, quarter, 3, 0);
  CHECK(ledger.granted(ada) == Resources{});
}

}  // namespace mesh::cards_test
