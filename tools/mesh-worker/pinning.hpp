// Keeps this process, and all that it has started, on the CPUs of its batch.
#pragma once

#include <string>

#include "assignment.hpp"

namespace mesh::worker {

class Pinning {
 public:
  /// Says whether the CPUs have changed. Refuses the job if the kernel does not grant them all.
  bool follow(const BatchSlot& slot, Channel& channel);
  /// As MESH_CPUS has them, such as "2,3,8". Empty unless pinned.
  const std::string& list() const { return list_; }

 private:
  BatchSlot::CpuMask mask_{};
  std::string list_;
};

}  // namespace mesh::worker
