// Finds the places where a job would hand its items' values to a shell as script.
#pragma once

#include <optional>
#include <string>

#include "schema/work.hpp"

namespace mesh::cli {

/// About the first such place in the command or the script. A value that gets there by way of a
/// variable or of another program is not followed.
std::optional<std::string> shell_warning(const msg::JobSpec& spec);

}  // namespace mesh::cli
