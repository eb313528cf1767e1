// How a job stands, as `jobs`, `job` and `wait` show it.
#pragma once

#include "client/fleet.hpp"
#include "client/job.hpp"
#include "schema/jobs.hpp"
#include "show/record.hpp"

namespace mesh::cli {

Record job_record(const msg::JobView& view, const Fleet& fleet);

Result<Record> job_in_detail(Client& client, const Job& job, const Fleet& fleet);

}  // namespace mesh::cli
