// Finds and signals the processes below this one, and words how a process ended.
#pragma once

#include <sys/types.h>

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/time.hpp"

namespace mesh {

/// Zombies too. Nothing if /proc cannot be read just now.
std::optional<std::vector<pid_t>> children_of(pid_t parent);

/// Signals every descendant once, by whole process groups, so that a fork cannot slip through.
void signal_descendants(int signal);

/// Of this process and of all its descendants.
std::vector<pid_t> threads_of_family();

/// The CPU time of all descendants, living or dead.
Duration cpu_time_of_descendants();

/// The last line that is not blank, cut to fit in a message.
std::string last_line(std::string_view printed);

/// "exit code 3" or "killed by SIGSEGV (Segmentation fault)", from a wait status.
std::string describe_ending(int status);

/// Whether an errno says that descriptors, processes, memory or disk have run out.
bool is_shortage(int error);

/// The system's words for an errno, and for a shortage the limit that is behind it.
std::string describe_shortage(int error);

}  // namespace mesh
