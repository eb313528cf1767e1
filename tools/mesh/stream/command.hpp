// `mesh stream`: an open job behind two pipes, for SDKs. docs/open-jobs.md has the frames.
#pragma once

#include "commands/command.hpp"

namespace mesh::cli {

Command stream_command();

}  // namespace mesh::cli
