// Has the kernel kill a process group when this process dies, with nobody left to do so: a worker
// and its member may be killed together, and a death signal reaches only a direct child.
#pragma once

#include <array>

#include "base/descriptor.hpp"

namespace mesh::worker {

/// A pipe whose two ends are both held here and set to raise SIGKILL for their owner. Whichever is
/// closed first raises it through the other. Nothing is ever written to it.
class Lifeline {
 public:
  /// False with errno set.
  bool open();
  /// In a child that leads a process group, which takes the place of the one before. Safe after
  /// vfork. A child that does not go on to exec must then destroy its copy.
  bool tie_own_group() const;

 private:
  std::array<Descriptor, 2> ends_;
};

}  // namespace mesh::worker
