// What follows from a job's description.
#pragma once

#include <string>

#include "base/bytes.hpp"
#include "base/error.hpp"
#include "base/state.hpp"
#include "policy/placement.hpp"
#include "schema/work.hpp"

namespace mesh {

/// Decodes a spec from a client, and refuses one that no member could act on.
Result<msg::JobSpec> read_spec(ByteView bytes);

/// The command, script or program, short enough for a table.
std::string summary_of(const msg::JobSpec& spec);

Demand demand_of(const msg::JobSpec& spec);

/// Sorts jobs into the order in which they are served: by priority, then by age.
struct Rank {
  std::int64_t negated_priority = 0;
  JobId job = JobId::none;

  friend auto operator<=>(const Rank&, const Rank&) = default;

  MESH_STATE(negated_priority, job)
};

inline Rank rank_of(JobId job, const msg::JobSpec& spec) {
  return {-std::int64_t{spec.priority}, job};
}

/// At most `limit` bytes, cut between UTF-8 characters and marked where it was cut.
std::string shortened(std::string text, std::size_t limit);

}  // namespace mesh
