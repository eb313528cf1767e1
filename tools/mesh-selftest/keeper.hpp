// Runs the tests in a child process and a temporary folder, and leaves nothing of either.
#pragma once

#include <functional>
#include <string>

#include "base/error.hpp"

namespace mesh::selftest {

/// Returns the child's exit code, or 130 after SIGINT, SIGTERM or SIGHUP. However the child ends,
/// all that it started is killed and the folder is removed.
Result<int> run_kept(const std::function<int(const std::string& folder)>& tests);

}  // namespace mesh::selftest
