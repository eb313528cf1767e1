// Keeps what is typed at a terminal, and what it shows, out of traces.
#pragma once

#include "base/payload.hpp"

namespace mesh {

/// With zeros for those bytes, also inside an Ask or an Answer. No actor that is replayed looks at
/// them, so it does with the zeros just what it did with the bytes.
Payload without_keystrokes(const Payload& payload);

}  // namespace mesh
