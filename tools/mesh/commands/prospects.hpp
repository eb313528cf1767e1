// The warning that a job which was accepted will not run as things stand.
#pragma once

#include <optional>

#include "commands/command.hpp"
#include "schema/jobs.hpp"

namespace mesh::cli {

/// Only for a warning, so it waits briefly, and a failure gives nothing.
std::optional<msg::JobView> glance_at(Client& client, JobId job);

/// Returns whether it warned that no member could ever run the job.
bool warn_if_never(const Invocation& call, const msg::JobView& view);

}  // namespace mesh::cli
