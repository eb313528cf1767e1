// Whose work a member does, and where it keeps the files of users other than its own.
#pragma once

#include <string>
#include <vector>

#include "base/error.hpp"
#include "base/user_folders.hpp"

namespace mesh {

/// With nothing set, all work is the member's own.
struct MemberUsers {
  /// Whom the member runs as.
  std::string own;
  /// Set only for a member that runs as root: where each user has a folder.
  std::string folder;
  bool no_root_work = false;

  /// Whether that user's work runs with other rights than the member's.
  bool is_other(const std::string& user) const { return !folder.empty() && user != own; }
  UserFolder folder_of(const std::string& user) const { return {folder + "/" + user}; }

  /// Why no worker is started for that user. Whether the host knows the name is for the worker to
  /// find out, since that may take long.
  Result<> may_run(const std::string& user) const;
  /// Why the member does not read or write the files that a job of that user names.
  Result<> may_touch_files(const std::string& user) const;
};

/// The folders of all who have had a worker here.
std::vector<UserFolder> user_folders_in(const std::string& users_folder);

/// Warns of what cannot be removed, so that no user can keep a member from starting.
void empty_user_spools(const StateFolder& folder);

}  // namespace mesh
