// What work asks of a member's GPUs, and which of its cards can give that.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/state.hpp"
#include "schema/fleet.hpp"

namespace mesh {

/// Cards are booked in thousandths.
constexpr std::uint32_t whole_card = 1000;
/// The most that one member offers.
constexpr std::uint32_t max_cards = 16;

/// Thousandths by a card's place in Host.gpus. None is 0.
struct CardShares : std::map<std::uint32_t, std::uint64_t> {
  using map::map;
  CardShares() = default;
  CardShares(const CardShares&) = default;
  CardShares(CardShares&&) = default;
  CardShares& operator=(const CardShares&) = default;
  CardShares& operator=(CardShares&&) = default;
  /// Where it is inlined, GCC 12 takes a map in a nested aggregate for uninitialised.
  ~CardShares();
};

/// Whole cards, or a share of one.
struct CardNeed {
  std::uint32_t millis = 0;
  /// Of each card.
  std::uint64_t mem_bytes = 0;

  bool any() const { return millis > 0 || mem_bytes > 0; }
  bool is_share() const { return any() && millis < whole_card; }
  /// How many cards one slot has a part of.
  std::uint32_t count() const { return is_share() ? 1 : millis / whole_card; }
  /// What one slot books on the card, or 0 if the card is too small.
  std::uint32_t millis_on(const msg::Gpu& card) const;
  /// Whether the host has enough cards that are large enough.
  bool fits(const msg::Host& host) const;
  /// Such as "2 GPUs", "0.25 of a GPU" or "a GPU with 8GiB".
  std::string text() const;

  MESH_STATE(millis, mem_bytes)
};

/// Why the card is given to no work, or nothing.
std::string why_withheld(const msg::MemberView& member, std::uint32_t device);

/// For a host that has no card.
std::string why_no_cards(const msg::Host& host);

/// Room for one slot beside `used`, among the cards that are not withheld. A share goes on the
/// fullest card that has room for it, so that whole cards stay free.
std::optional<CardShares> pack_cards(const CardNeed& need, const msg::MemberView& member,
                                     const CardShares& used);

/// Whether work there sees only the cards that it was given.
bool manages_gpus(const msg::Host& host);

std::vector<std::string> uuids_of(const msg::Host& host, const CardShares& shares);

inline std::uint64_t share_of(const CardShares& shares, std::uint32_t device) {
  const auto found = shares.find(device);
  return found == shares.end() ? 0 : found->second;
}

}  // namespace mesh
