// Writes into a request what its client is not trusted to say.
#pragma once

#include "api/caller.hpp"
#include "base/ids.hpp"
#include "base/payload.hpp"

namespace mesh {

/// The request with the caller as the user of all work in it, and `self` as a job's origin.
Payload stamped(const Payload& request, const Caller& caller, MemberId self);

}  // namespace mesh
