// --pty: what goes with it, and what it makes of a job.
#pragma once

#include "input/arguments.hpp"
#include "schema/work.hpp"

namespace mesh::cli {

constexpr Option terminal_option{"pty", "", "Have `run` give one item an interactive terminal"};

/// Comes before the job is drafted, which may read all of stdin.
Result<> check_terminal_option(const Arguments& arguments);

void read_terminal_option(const Arguments& arguments, msg::JobSpec& spec);

}  // namespace mesh::cli
