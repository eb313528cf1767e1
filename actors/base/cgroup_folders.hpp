// Where the cgroups of this process are mounted.
#pragma once

#include <string>
#include <vector>

namespace mesh {

struct CgroupFolder {
  std::string path;
  bool version2 = false;
};

/// Those that may limit its CPUs or its memory: its own groups and their ancestors. `root` stands
/// before every path, those in /proc too.
std::vector<CgroupFolder> cgroup_folders(const std::string& root = {});

}  // namespace mesh
