// Turns a service's command or shell script into its arguments.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "base/error.hpp"
#include "schema/work.hpp"

namespace mesh {

/// Fills in `{state}` and `{port}`, which reach a script as data. Other braces are left alone, and
/// so are `${state}` and `${port}`. Fails with Fault::bad_input if it names a port and `port` is 0.
Result<std::vector<std::string>> service_arguments(const msg::JobSpec& spec,
                                                   const std::string& folder, std::uint16_t port);

}  // namespace mesh
