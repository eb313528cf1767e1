// -n and its sister options: what goes with them, and what they make of a job.
#pragma once

#include <vector>

#include "input/arguments.hpp"
#include "schema/work.hpp"

namespace mesh::cli {

std::vector<Option> gang_options();

/// Comes before the items are read, which may take all of stdin.
Result<> check_gang_options(const Arguments& arguments);

/// Makes the ranks the job's items. The spec already says what runs.
Result<> read_gang_options(const Arguments& arguments, msg::JobSpec& spec);

}  // namespace mesh::cli
