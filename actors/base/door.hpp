// Accepts connections for a broker.
#pragma once

#include "base/caf.hpp"
#include "base/descriptor.hpp"

namespace mesh {

/// CAF's own acceptor spins while there is no descriptor to accept into, and shuts its socket down
/// when it ends, which would spoil a duplicate that is kept for the broker's successor. This one
/// rests instead, until the broker answers its `acceptor_passivated_msg` with `trigger`.
void add_door(caf::io::broker& broker, Descriptor listener);

}  // namespace mesh
