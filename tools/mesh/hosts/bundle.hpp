// The archive that is copied to hosts without mesh.
#pragma once

#include <string>

#include "base/error.hpp"

namespace mesh::cli::hosts {

struct Bundle {
  /// For messages.
  std::string origin;
  std::string bytes;
  /// Of its programs, as `uname -m` calls it.
  std::string arch;
  /// Names its folder on a host, and differs between bundles.
  std::string id;
};

Result<Bundle> load_bundle(const std::string& path);

/// The unpacked bundle that this program runs from, or else the archive in its build folder.
Result<Bundle> own_bundle();

}  // namespace mesh::cli::hosts
