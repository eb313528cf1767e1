// Puts a member's status together from what its actors say.
#pragma once

#include <optional>

#include "base/ids.hpp"
#include "base/state.hpp"
#include "schema/api.hpp"
#include "schema/consensus.hpp"
#include "schema/jobs.hpp"

namespace mesh {

struct StatusParts {
  std::optional<msg::ReplicaStatus> replica;
  std::optional<msg::ExecutorStatus> executor;

  MESH_STATE(replica, executor)
};

/// A part that is missing becomes a warning.
msg::Status make_status(MemberId self, const msg::DeskStart& process, const msg::FleetView& view,
                        const StatusParts& parts);

/// Why the fleet cannot decide anything just now, who is reachable, and what to do.
std::string explain_no_leader(const msg::FleetView& view);

}  // namespace mesh
