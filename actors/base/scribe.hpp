// Gives a broker a connected socket.
#pragma once

#include "base/caf.hpp"
#include "base/descriptor.hpp"

namespace mesh {

/// As the broker's own `add_scribe`, but the socket is closed also when it is given up in the same
/// turn of the I/O loop in which its reading began.
caf::io::connection_handle add_connection(caf::io::broker& broker, Descriptor socket);

}  // namespace mesh
