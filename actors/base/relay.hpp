// A plain class that stands between sockets.
#pragma once

#include "base/actor.hpp"

namespace mesh {

/// Its steps are short, and most of its mail is from and to actors with sockets. So on a real
/// member it shares their thread, and a message that passes through it wakes no other.
class Relay : public Actor {};

}  // namespace mesh
