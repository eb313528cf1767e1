// What all parts of a rank's actor know: which rank it is, its orders, and where the others are.
#pragma once

#include <cstdint>
#include <optional>

#include "base/actor.hpp"
#include "base/state.hpp"
#include "exec/gang_spec.hpp"
#include "schema/gangs.hpp"

namespace mesh {

/// The actor of the rank that a lease holds.
constexpr Address rank_at(MemberId member, LeaseId lease) {
  return remote(member, Role::rank, raw(lease));
}

struct RankSeat {
  JobId job = JobId::none;
  LeaseId lease = LeaseId::none;
  std::uint32_t rank = 0;
  msg::JobSpec spec;
  MemberId leader = MemberId::none;
  /// The latest.
  msg::GangOrders orders;
  /// Of its latest process. `orders` may have gone on to others.
  std::uint32_t launch = 0;
  std::uint64_t incarnation = 0;

  Address worker() const { return local(Role::worker, raw(lease)); }
  Address gang() const { return remote(leader, Role::gang, raw(job)); }

  /// Nothing while that rank has no process in this one's launch.
  std::optional<Address> peer(std::uint32_t other) const;
  /// Whether mail that names this rank and incarnation is from where the orders put it.
  bool is_from(const Address& sender, std::uint32_t other, std::uint64_t its_incarnation) const;

  MESH_STATE(job, lease, rank, spec, leader, orders, launch, incarnation)
};

}  // namespace mesh
