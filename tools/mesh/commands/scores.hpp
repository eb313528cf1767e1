// How each member suits a job or a service, as `explain` shows it.
#pragma once

#include <vector>

#include "client/fleet.hpp"
#include "schema/jobs.hpp"
#include "show/record.hpp"

namespace mesh::cli {

Records scores_of(const std::vector<msg::Verdict>& verdicts, const Fleet& fleet);

}  // namespace mesh::cli
