// What a member that joined with a worker's token may say to the others.
#pragma once

#include <string>

#include "base/envelope.hpp"

namespace mesh {

/// Whether the mail is something that running work, or serving a client's job requests, takes.
/// A heartbeat passes only as a sign of life: what it says of the fleet is taken out.
/// A call or a terminal's request passes as that of `invited_by`. The replica and the desk know
/// from the sender whose request it is.
bool admit_from_worker(Envelope& mail, const std::string& invited_by);

}  // namespace mesh
