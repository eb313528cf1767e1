// Asks the host's user database for a name.
#include "base/user_name.hpp"

#include <pwd.h>
#include <unistd.h>

#include <cerrno>
#include <vector>

namespace mesh {

Result<std::string> user_name(uid_t uid) {
  if (uid == 0) return std::string{root_user};
  constexpr std::size_t entry_bytes = std::size_t{64} << 10U;
  std::vector<char> text(entry_bytes);
  passwd entry{};
  passwd* found = nullptr;
  const int error = ::getpwuid_r(uid, &entry, text.data(), text.size(), &found);
  if (error != 0 && error != ENOENT && error != ESRCH) {
    return unavailable("cannot look up the name of user {}: {}; check the host's user database",
                       uid, errno_text(error));
  }
  const std::string name = found == nullptr ? "" : found->pw_name;
  return name.empty() || name == root_user ? std::to_string(uid) : name;
}

const std::string& own_user_name() {
  static const std::string name = [] {
    const Result<std::string> found = user_name(::geteuid());
    return found ? *found : std::to_string(::geteuid());
  }();
  return name;
}

}  // namespace mesh
