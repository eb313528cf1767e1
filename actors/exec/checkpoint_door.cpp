// Names the socket through a descriptor of its folder, which keeps the name short.
#include "exec/checkpoint_door.hpp"

#include <fcntl.h>
#include <sys/socket.h>
#include <sys/un.h>

#include <algorithm>
#include <cctype>

#include "base/files.hpp"

namespace mesh {
namespace {

/// `reach` is bind or connect.
Result<Descriptor> socket_beside(const std::string& folder, int flags,
                                 int (*reach)(int, const sockaddr*, socklen_t)) {
  const std::string above = folder.substr(0, folder.rfind('/', folder.find_last_not_of('/')));
  const auto place = open_file(above, O_PATH | O_DIRECTORY);
  if (!place) return place.error();
  sockaddr_un address{.sun_family = AF_UNIX};
  fmt::format("/proc/self/fd/{}/door", place->get())
      .copy(address.sun_path, sizeof address.sun_path - 1);
  Descriptor socket(::socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | flags, 0));
  if (!socket ||
      reach(socket.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0) {
    return system_failure("cannot use the socket in " + above);
  }
  return socket;
}

}  // namespace

bool is_checkpoint_name(std::string_view name) {
  const auto is_allowed = [](unsigned char letter) {
    return std::isalnum(letter) != 0 ||
           std::string_view{"._-:="}.find(static_cast<char>(letter)) != std::string_view::npos;
  };
  return !name.empty() && name.size() <= max_checkpoint_name_bytes &&
         std::all_of(name.begin(), name.end(), is_allowed);
}

Result<Descriptor> listen_beside(const std::string& folder) {
  Result<Descriptor> socket = socket_beside(folder, SOCK_NONBLOCK, ::bind);
  if (socket && ::listen(socket->get(), SOMAXCONN) != 0) {
    return system_failure("cannot listen beside " + folder);
  }
  return socket;
}

Result<Descriptor> connect_beside(const std::string& folder) {
  return socket_beside(folder, 0, ::connect);
}

}  // namespace mesh
