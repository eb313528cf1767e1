// Carries frames between `mesh` and a member.
#pragma once

#include "net/outgoing_call.hpp"

namespace mesh::remote_client {

/// Returns when either side has closed, the member has turned the client away, or it has fallen
/// silent. Each direction holds one block or one frame, and reads no more until that has gone.
void carry(int near, OutgoingCall& far);

}  // namespace mesh::remote_client
