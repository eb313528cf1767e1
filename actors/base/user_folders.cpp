// Tells users' paths by their shape, and users' files by their owner.
#include "base/user_folders.hpp"

#include <fcntl.h>
#include <sys/stat.h>

#include <cerrno>
#include <climits>

#include "base/files.hpp"

namespace mesh {

bool is_plain_name(std::string_view name) {
  return !name.empty() && name.size() <= NAME_MAX && name != "." && name != ".." &&
         name.find_first_of(std::string_view{"/\0", 2}) == std::string_view::npos;
}

bool is_in_users_spool(const StateFolder& folder, std::string_view path) {
  const std::string users = users_folder(folder) + "/";
  if (!path.starts_with(users)) return false;
  const std::string_view user =
      path.substr(users.size(), path.find('/', users.size()) - users.size());
  const std::string spool = UserFolder{users + std::string{user}}.spool() + "/";
  return is_plain_name(user) && path.starts_with(spool) && is_plain_name(path.substr(spool.size()));
}

std::optional<uid_t> owner_above(const std::string& path) {
  struct stat status {};
  if (::stat((path.substr(0, path.rfind('/') + 1) + ".").c_str(), &status) != 0)
    return std::nullopt;
  return status.st_uid;
}

Result<Descriptor> open_left_file(const std::string& path, int flags) {
  auto file = open_file(path, flags | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY);
  if (!file) return file;
  struct stat status {};
  if (::fstat(file->get(), &status) != 0) return system_failure("cannot open " + path);
  // Where the kernel allows it, a user may have made a hard link to a file of another.
  if (S_ISREG(status.st_mode) && (::geteuid() != 0 || owner_above(path) == status.st_uid)) {
    return file;
  }
  errno = EPERM;
  return failure("{} is not a plain file of its folder's owner", path);
}

}  // namespace mesh
