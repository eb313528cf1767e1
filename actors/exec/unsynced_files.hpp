// Files and folders that are to be made durable together, which is far quicker than one by one.
#pragma once

#include <sys/types.h>

#include <map>
#include <vector>

#include "base/descriptor.hpp"
#include "base/error.hpp"

namespace mesh {

class UnsyncedFiles {
 public:
  /// A file or folder, by its name in an open folder. It follows no link.
  Result<> add(int folder, const char* name);
  Result<> sync();

 private:
  /// All of them, while they are few.
  std::vector<Descriptor> files_;
  /// Once they are many: something on each of their file systems, which are then synced whole.
  std::map<dev_t, Descriptor> file_systems_;
};

}  // namespace mesh
