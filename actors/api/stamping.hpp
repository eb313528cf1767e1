// Writes into a request what its client is not trusted to say.
#pragma once

#include "api/caller.hpp"
#include "base/ids.hpp"
#include "base/payload.hpp"

namespace mesh {

/// The request with the caller as its user and that of all work in it, and `origin` as a job's.
Payload stamped(const Payload& request, const Caller& caller, MemberId origin);

}  // namespace mesh
