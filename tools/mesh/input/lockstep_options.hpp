// The options that make a service a lockstep group.
#pragma once

#include "input/arguments.hpp"
#include "schema/services.hpp"

namespace mesh::cli {

/// Reads --group-size and --members. Either one sets the spec's `group_size`.
Result<> read_lockstep(const Arguments& arguments, msg::ServiceSpec& spec);

}  // namespace mesh::cli
