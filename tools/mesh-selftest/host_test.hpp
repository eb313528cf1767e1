// `mesh selftest` with no operand: the checks of this host.
#pragma once

#include "input/arguments.hpp"
#include "show/console.hpp"

namespace mesh::selftest {

/// Returns the exit code, unless a check has failed or the words are wrong.
Result<int> run_host_test(const cli::Words& words, cli::Console& console);

}  // namespace mesh::selftest
