// `mesh trace`, which is a program of its own so that `mesh` stays small.
#pragma once

#include "input/arguments.hpp"

namespace mesh::cli {

constexpr std::string_view trace_summary =
    "Show, replay or export what `mesh-node --trace` recorded";

/// Becomes `mesh-trace`, and returns only if it cannot.
Error become_trace_tool(Words words);

}  // namespace mesh::cli
