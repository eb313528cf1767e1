// The cgroup (v2) that was delegated to a member, and the groups in it that bound its workers.
//
// A cgroup that has processes cannot hand a controller down. So the member moves itself into the
// leaf `mesh-member`, and each worker with --mem gets a leaf `mesh-worker-N` beside that.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "base/error.hpp"

namespace mesh {

/// Where cgroups are found, and how one is made and removed. Both calls set errno when they fail.
struct CgroupSystem {
  /// Stands before every path, those in /proc too.
  std::string root;
  std::function<bool(const std::string&)> make;
  std::function<bool(const std::string&)> remove;

  static CgroupSystem real();
};

/// Any thread may use it.
class MemoryGroups {
 public:
  /// Takes over the cgroup of this process, and clears away what an earlier member left in it. The
  /// error says why it is not this process's to manage, and then nothing has changed.
  static Result<std::shared_ptr<MemoryGroups>> take(CgroupSystem system = CgroupSystem::real());

  MemoryGroups(CgroupSystem system, std::string path)
      : system_(std::move(system)), path_(std::move(path)) {}
  MemoryGroups(const MemoryGroups&) = delete;
  MemoryGroups& operator=(const MemoryGroups&) = delete;
  /// Leaves the cgroup as it was before the first member.
  ~MemoryGroups();

  const std::string& path() const { return path_; }

  struct Group {
    std::string path;
    /// False where the kernel does not account for swap.
    bool bounds_swap = false;
  };

  /// Moves a process that has no children yet into a new group.
  Result<Group> confine(pid_t process, std::uint64_t limit_bytes);
  /// Kills what is left in a group, and removes it now or, while it is in use, at a later call.
  void release(const std::string& group);

 private:
  Result<> settle_in();
  void remove_released();

  CgroupSystem system_;
  std::string path_;
  bool settled_ = false;
  std::mutex mutex_;
  std::uint64_t last_group_ = 0;
  std::vector<std::string> released_;
};

/// From a memory.events: how often the group has met its own limit with nothing left to reclaim.
std::uint64_t ooms_in(const std::string& events_path);

/// The member's groups, or null if its workers must watch. Says which in the log.
std::shared_ptr<MemoryGroups> choose_memory_enforcement();

}  // namespace mesh
