// The descendants of a subreaper, and what they use, at a cost that does not grow with the host's
// other processes.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <optional>
#include <vector>

namespace mesh {

struct Relative {
  pid_t id = 0;
  pid_t parent = 0;
  /// Its own, and that of the children which it has reaped.
  std::uint64_t cpu_us = 0;
};

class Family {
 public:
  /// Whether the kernel lists each process's children.
  static bool kernel_lists_children();

  /// No descendant of this process is older than `eldest`. Without `listed`, new ones are found
  /// among the process ids that were given out since the last look.
  explicit Family(pid_t eldest, bool listed = kernel_lists_children())
      : listed_(listed), last_id_(eldest - 1) {}

  /// Parents come before their children, so the time of one that is reaped meanwhile counts once.
  const std::vector<Relative>& look();

 private:
  void walk_lists();
  void follow_births();

  bool listed_;
  pid_t last_id_;
  /// Ids that were given out at the last look, but did not yet show in /proc.
  std::vector<pid_t> unborn_;
  std::vector<Relative> relatives_;
};

struct Footprint {
  /// Anonymous and shared memory, and swap. Pages of files can be dropped, and do not count.
  std::uint64_t held_bytes = 0;
  std::uint64_t peak_rss_bytes = 0;
};

/// Cheap, but counts in full each page that other processes map too.
Footprint footprint_of(pid_t id);

/// `held_bytes`, with each page divided among those that map it. The kernel walks the page tables
/// for this. Nothing for a process that this one may not inspect.
std::optional<std::uint64_t> share_of(const Relative& process);

}  // namespace mesh
