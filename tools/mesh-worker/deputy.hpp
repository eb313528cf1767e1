// Reads inputs and writes pictures for a root member, as the user whose job names those files.
#pragma once

#include "channel.hpp"
#include "schema/parcels.hpp"

namespace mesh::worker {

[[noreturn]] void serve_as_deputy(Channel& channel, msg::DeputyStart start);

}  // namespace mesh::worker
