// What the shell reads from another actor, on that actor's thread and between two of its steps.
#pragma once

#include "base/actor.hpp"
#include "schema/shell.hpp"

namespace mesh {

/// The answer on that topic, or a Failure. The actor is left as it was.
Payload look_into(Actor& actor, msg::ShellTopic topic, const Context& context);

}  // namespace mesh
