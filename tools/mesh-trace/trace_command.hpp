// The commands of `mesh trace`, and what they share.
#pragma once

#include "input/arguments.hpp"
#include "show/console.hpp"
#include "trace/traces.hpp"

namespace mesh::cli {

struct TraceCommand {
  Syntax syntax;
  Result<> (*perform)(const Arguments&, const std::vector<Trace>&, Console&) = nullptr;
};

TraceCommand show_command();
TraceCommand replay_command();
TraceCommand export_command();

/// A line for the step's number, time and actor, one for its input, and one for each effect.
std::string step_lines(const TimedStep& timed);

}  // namespace mesh::cli
