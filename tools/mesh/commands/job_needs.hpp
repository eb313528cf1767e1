// What a job asks for, as `job` shows it.
#pragma once

#include "schema/work.hpp"
#include "show/record.hpp"

namespace mesh::cli {

/// All that a queue's defaults or `modify` may have set. Text leaves out what is the usual.
Record needs_record(const msg::JobSpec& spec);

}  // namespace mesh::cli
