// An actor's state as bytes, which only the build that wrote them can read.
#pragma once

#include <optional>

#include "base/actor.hpp"
#include "base/error.hpp"

namespace mesh {

/// Nothing for an actor that faces the outside world.
std::optional<Bytes> save_state(Actor& actor);

/// Into a new actor of the same class. After an error that actor is useless.
Result<> load_state(Actor& actor, ByteView saved);

}  // namespace mesh
