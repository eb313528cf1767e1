// How a job stands, as `jobs` and `wait` show it.
#pragma once

#include "client/fleet.hpp"
#include "schema/jobs.hpp"
#include "show/record.hpp"

namespace mesh::cli {

Record job_record(const msg::JobView& view, const Fleet& fleet);

}  // namespace mesh::cli
