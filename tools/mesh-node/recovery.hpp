// The ways back for a folder whose member was removed, lost its database or lost its fleet.
#pragma once

#include "base/error.hpp"
#include "base/state_folder.hpp"
#include "schema/link.hpp"

namespace mesh {

/// A wall time for a message; 0 is an unknown one.
std::string utc_text(std::uint64_t wall_ms);

/// Makes the member of a locked folder the only one of a new fleet, and says what may be missing.
/// It also finishes a recovery that was cut short. A new folder has an empty `identity`.
Result<> recover_fleet(const StateFolder& folder, msg::Identity& identity);

/// For a member that is removed or has a damaged database: why it cannot run, and the next step.
Error why_barred(const StateFolder& folder, const msg::Identity& identity);

}  // namespace mesh
