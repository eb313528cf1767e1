// Counts what runs against the policy's limits, and against named resources.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/ids.hpp"
#include "policy/ledger.hpp"
#include "policy/rules.hpp"
#include "schema/sharing.hpp"

namespace mesh {

/// What one slot takes. Each slot is also one item.
struct Needs {
  std::uint64_t cpus = 0;
  std::uint64_t mem_bytes = 0;
  std::uint64_t gpu_millis = 0;
  std::vector<msg::Amount> resources;
};

Needs needs_of(const Resources& slot, std::vector<msg::Amount> resources);

/// One running total: of a limit within one scope, or of a named resource in the fleet or on one
/// member.
struct Count {
  /// The limit's name. Empty for the supply of a named resource.
  std::string limit;
  std::string resource;
  /// Only the parts that the limit holds for each of are set.
  Tenant tenant;
  MemberId member = MemberId::none;

  friend auto operator<=>(const Count&, const Count&) = default;
  std::uint64_t hash() const {
    std::uint64_t mixed = raw(member);
    for (const std::string* part :
         {&limit, &resource, &tenant.user, &tenant.project, &tenant.queue}) {
      for (const char letter : *part) mixed = mixed * 131 + static_cast<std::uint8_t>(letter);
    }
    return mixed;
  }

  MESH_STATE(limit, resource, tenant, member)
};

/// What one slot adds to a count, and the most that the count may reach.
struct Draw {
  Count count;
  std::uint64_t amount = 0;
  std::uint64_t most = 0;

  bool operator==(const Draw&) const = default;

  MESH_STATE(count, amount, most)
};

using Draws = std::vector<Draw>;

/// Those that are the same on every member.
Draws fleet_draws(const msg::Policy& policy, const Tenant& tenant, const Needs& needs);

/// Those that depend on the member.
Draws member_draws(const msg::Policy& policy, const Tenant& tenant, const Needs& needs,
                   const msg::MemberRecord& member);

/// Both.
Draws draws_of(const msg::Policy& policy, const Tenant& tenant, const Needs& needs,
               const msg::MemberRecord& member);

/// Such as "limit few", "limit students on matlab" or "resource matlab".
std::string title_of(const Count& count);

/// Why not even one slot could ever be drawn, or nothing.
std::string why_never(const Draws& draws);

class Quotas {
 public:
  /// Changes a number of slots from one count to another.
  void recount(const Draws& draws, std::uint64_t from, std::uint64_t to);

  std::uint64_t used(const Count& count) const;
  /// How many more slots fit.
  std::uint64_t room(const Draw& draw) const;
  std::uint64_t room(const Draws& draws) const;
  /// Whether a count is above its bound, as after that was lowered.
  bool overdrawn(const Draws& draws) const;
  /// The first that leaves no room for one more slot, or null.
  const Draw* obstacle(const Draws& draws) const;
  /// Such as "limit gpus-per-user: 4 of 4 in use".
  std::string use_of(const Draw& draw) const;
  /// That, with what an item needs if some is left.
  std::string why_full(const Draw& draw) const;

  /// Every total, and the other counts that are not 0.
  std::vector<msg::CountView> views(const msg::Policy& policy,
                                    const std::vector<const msg::MemberRecord*>& members) const;
  /// None is 0.
  const std::map<Count, std::uint64_t>& counts() const { return used_.ordered(); }

  MESH_STATE(used_)

 private:
  IndexedMap<Count, std::uint64_t> used_;
};

/// An amount in the units of Limit, as people read it.
std::string format_amount(std::string_view resource, std::uint64_t amount);

}  // namespace mesh
