// A member's life as a process: it founds, joins or resumes, and then runs until it is stopped.
#pragma once

#include "options.hpp"

namespace mesh {

Result<> run_member(const NodeOptions& options);

}  // namespace mesh
