// The member's side of one worker process's use: it sets the memory limit, and passes on what the
// process has measured.
#pragma once

#include <sys/types.h>

#include <memory>
#include <string>

#include "base/actor.hpp"
#include "exec/shared_use.hpp"

namespace mesh {

class MemoryGroups;

/// The reason for which an item or a service ends.
std::string out_of_memory_words(std::uint64_t limit_bytes);

class WorkerMeter {
 public:
  WorkerMeter() = default;
  WorkerMeter(const WorkerMeter&) = delete;
  WorkerMeter& operator=(const WorkerMeter&) = delete;
  /// After the process has been buried.
  ~WorkerMeter();

  /// Before the process has its first frame, and so before it starts any other. `groups` may be
  /// null, and `limit_bytes` 0.
  void begin(SharedUse& shared, pid_t process, std::uint64_t limit_bytes,
             std::shared_ptr<MemoryGroups> groups);

  /// Sends WorkerUse, if there is news.
  void report(const Address& to, Context& context);

  /// Once the process is dead: whether the limit is what ended it.
  bool out_of_memory() const;
  std::string why() const { return out_of_memory_words(limit_bytes_); }

 private:
  SharedUse* shared_ = nullptr;
  std::uint64_t limit_bytes_ = 0;
  std::shared_ptr<MemoryGroups> groups_;
  /// Empty if it is in none.
  std::string group_;
  std::uint64_t told_cpu_us_ = 0;
  std::uint64_t told_peak_bytes_ = 0;
};

}  // namespace mesh
