// The reasons for which a member itself turns a user away.
#include "exec/member_users.hpp"

#include "base/escape.hpp"
#include "base/log.hpp"
#include "exec/service_files.hpp"

namespace mesh {

Result<> MemberUsers::may_run(const std::string& user) const {
  if (no_root_work && user == "root") {
    return failure("it refuses root's work, by --no-root-work; submit as another user");
  }
  if (folder.empty() || is_plain_name(user)) return {};
  if (user.empty()) return failure("it runs as root, and the work names no user; submit it again");
  return failure("'{}' cannot be the name of a user", escape_controls(user));
}

Result<> MemberUsers::may_touch_files(const std::string& user) const {
  if (!folder.empty() || own.empty() || user == own) return may_run(user);
  return failure(
      "it runs as {}, and so has no way to use files with the rights of {}; submit through a "
      "member that runs as root or as you",
      own, user);
}

std::vector<UserFolder> user_folders_in(const std::string& users_folder) {
  std::vector<UserFolder> folders;
  for (const std::string& name : names_in(users_folder)) {
    folders.push_back({fmt::format("{}/{}", users_folder, name)});
  }
  return folders;
}

void empty_user_spools(const StateFolder& folder) {
  for (const UserFolder& user : user_folders_in(users_folder(folder))) {
    for (const std::string& name : names_in(user.spool())) {
      const Result<> removed = remove_users_tree(fmt::format("{}/{}", user.spool(), name));
      if (!removed) log::warning("{}", escape_controls(removed.error().message));
    }
  }
}

}  // namespace mesh
