// The second half of `run --pty`: waiting for the item, its session, and its exit code.
#pragma once

#include "client/job.hpp"
#include "commands/command.hpp"

namespace mesh::cli {

/// However it returns, the job has ended or has been cancelled, if the fleet can be told.
Result<Exit> attend_job(const Invocation& call, const Job& job);

}  // namespace mesh::cli
