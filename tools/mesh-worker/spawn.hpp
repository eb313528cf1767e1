// Starts a command's process, in as few system calls as that takes.
#pragma once

#include <sys/types.h>

#include <string>
#include <vector>

namespace mesh::worker {

struct SpawnRequest {
  const char* path = nullptr;
  char* const* arguments = nullptr;
  char* const* environment = nullptr;
  /// Empty for the worker's own.
  const char* folder = nullptr;
  /// Negative for the worker's own.
  int in = -1;
  int out = -1;
  int err = -1;
  /// One more to inherit, as `extra_number`, which is low enough for any shell to name.
  int extra = -1;
  static constexpr int extra_number = 3;
  /// `out` is a terminal, which becomes its stdin and its controlling one.
  bool on_terminal = false;
};

struct Spawned {
  pid_t id = 0;
  /// An errno, if there is no process.
  int error = 0;
};

/// Such a file with no #! line is a script for the shell.
bool is_text_file(const std::string& path);

/// The process has its own session and no blocked signal. Until the next is spawned, its
/// process group is killed if the worker dies.
Spawned spawn(const SpawnRequest& request);

}  // namespace mesh::worker
