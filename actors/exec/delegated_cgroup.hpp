// Whether a member could enforce --mem by cgroup, for those who only want to know.
#pragma once

#include <string>

#include "base/error.hpp"

namespace mesh {

/// The folder of this process's cgroup, if a member that was alone in it could manage it; or why
/// not. It changes nothing.
Result<std::string> delegated_cgroup();

}  // namespace mesh
