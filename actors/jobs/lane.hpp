// A lane is one way in which a member runs a job: one of its programs, on particular cards or on
// none. Each has its own leases, pace and workers.
#pragma once

#include <cstdint>
#include <vector>

#include "policy/placement.hpp"
#include "policy/quotas.hpp"
#include "schema/work.hpp"

namespace mesh {

/// A bit for each place in Host.gpus.
using CardSet = std::uint32_t;

constexpr CardSet all_cards = (1U << max_cards) - 1;

constexpr CardSet card_at(std::uint32_t device) {
  return 1U << device;
}

std::vector<std::uint32_t> devices_in(CardSet cards);

struct Lane {
  MemberId member = MemberId::none;
  /// 0 for a command.
  std::uint32_t variant = 0;
  CardSet cards = 0;

  Lane without_cards() const { return {member, variant}; }
  friend auto operator<=>(const Lane&, const Lane&) = default;

  MESH_STATE(member, variant, cards)
};

/// Whether the variant is a build for GPUs.
inline bool is_kernel(const std::vector<msg::Variant>& programs, std::uint32_t variant) {
  return variant < programs.size() && programs[variant].form != msg::Form::native;
}

/// The least that one slot takes, in any lane.
Needs least_needs(const Demand& demand);

/// What one slot takes on these cards of a member.
Resources slot_on(const Demand& demand, bool kernel, const msg::MemberRecord& member,
                  CardSet cards);

}  // namespace mesh
