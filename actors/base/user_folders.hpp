// The folders that a root member keeps for each user, and how it opens what they leave there.
//
//   users/ada/spool              ada's own, as are kernels and each folder in services
//   users/ada/instances/7        says that instance 7 of a service was hers
//
// All the folders above her own are root's. So of a path that is directly in one of hers, she
// controls the last name and no other.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "base/descriptor.hpp"
#include "base/error.hpp"
#include "base/state_folder.hpp"

namespace mesh {

struct UserFolder {
  std::string root;

  /// These three are to the user's workers what the member's of the same names are to its own.
  std::string spool() const { return root + "/spool"; }
  std::string services() const { return root + "/services"; }
  std::string kernels() const { return root + "/kernels"; }
  std::string instances() const { return root + "/instances"; }
};

inline std::string users_folder(const StateFolder& folder) {
  return folder.root + "/users";
}

/// Whether it names one entry of a folder.
bool is_plain_name(std::string_view name);

/// Whether the path is directly in some user's spool.
bool is_in_users_spool(const StateFolder& folder, std::string_view path);

/// Opens a plain file that a worker has left. It follows no link and waits for no pipe or lease. In
/// another user's folder it opens only that user's files. Failures come with errno set.
Result<Descriptor> open_left_file(const std::string& path, int flags);

/// The owner of the folder that a path is in.
std::optional<uid_t> owner_above(const std::string& path);

}  // namespace mesh
