// `mesh trace` and `mesh selftest`, which are programs of their own so that `mesh` stays small.
#pragma once

#include "input/arguments.hpp"

namespace mesh::cli {

constexpr std::string_view trace_summary =
    "Show, replay or export what `mesh-node --trace` recorded";
constexpr std::string_view selftest_summary =
    "Check this host and say what to mend, or test its GPU";

/// Becomes `mesh-COMMAND`, and returns only if it cannot.
Error become_program(const std::string& command, Words words);

}  // namespace mesh::cli
