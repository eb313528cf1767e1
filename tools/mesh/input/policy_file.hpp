// From the TOML file of `mesh policy apply` to a policy, or to all of its mistakes.
#pragma once

#include <cstddef>
#include <functional>
#include <string>
#include <vector>

#include "input/item_file.hpp"
#include "schema/policy.hpp"

namespace mesh::cli {

/// Some words, and the line of the file that they are from or about.
struct AtLine {
  std::size_t line = 1;
  std::string text;

  friend auto operator<=>(const AtLine&, const AtLine&) = default;
};

struct PolicyFile {
  /// Sound if there are no mistakes. Two files that mean the same give the same lists.
  msg::Policy policy;
  /// In the order of their lines. Each text begins with the file's name and the line.
  std::vector<AtLine> mistakes;

  // What only the fleet can judge: the names and patterns of hosts, the named resources that limits
  // and defaults use, and the hashes of plugins that come with no file.
  std::vector<AtLine> hosts;
  std::vector<AtLine> resources;
  std::vector<AtLine> kept_plugins;
};

/// Takes a plugin's path as the file writes it, and returns the hash of its content.
using LoadPlugin = std::function<Result<std::string>(const std::string& path)>;

PolicyFile read_policy(ItemFile file, const LoadPlugin& load_plugin);

}  // namespace mesh::cli
