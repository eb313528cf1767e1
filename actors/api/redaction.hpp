// Takes out of an answer what its reader may not see of others' work.
#pragma once

#include "api/caller.hpp"
#include "base/payload.hpp"

namespace mesh {

/// Of another's job there stay its counts, needs, limits and reasons. Nothing stays that any
/// other's job or service has printed.
Payload redacted(const Payload& answer, const Caller& reader);

}  // namespace mesh
