// What `job` and `explain` show of a gang.
#pragma once

#include "client/fleet.hpp"
#include "client/job.hpp"
#include "show/record.hpp"

namespace mesh::cli {

/// Its settings, launches, last checkpoint, ranks and latest events.
Result<Record> gang_record(Client& client, const Job& job, const Fleet& fleet);

}  // namespace mesh::cli
