// The file that lists a fleet's hosts, each with the options of its member.
#pragma once

#include <string>
#include <vector>

#include "input/arguments.hpp"
#include "input/item_file.hpp"

namespace mesh::cli::hosts {

struct ListedHost {
  std::size_t line = 0;
  /// As the line spells it.
  std::string written;
  /// What ssh is told. None of them can pass for an option or holds anything that a shell reads.
  std::string host;
  std::string user;
  std::string ssh_port;

  /// Its member's, and unique in the file.
  std::string name;
  /// The state folder on that host; empty for the default.
  std::string dir;
  /// For mesh-node, less --name and --dir.
  Words options;
};

/// An error names the file and the line.
Result<std::vector<ListedHost>> read_host_file(ItemFile file);

}  // namespace mesh::cli::hosts
