// What SIGINT and SIGTERM do to a command.
#pragma once

namespace mesh::cli {

constexpr int exit_interrupted = 130;

/// From now on both end the process with `exit_interrupted`, and a closed pipe is a failed write.
void handle_signals();

/// While one lives, the first of those signals only breaks the system call in progress and makes
/// `interrupted` true. A second one ends the process.
class InterruptCatcher {
 public:
  InterruptCatcher();
  InterruptCatcher(const InterruptCatcher&) = delete;
  InterruptCatcher& operator=(const InterruptCatcher&) = delete;
  ~InterruptCatcher();
};

bool interrupted();

}  // namespace mesh::cli
