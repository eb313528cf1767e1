// Finds a state folder and reaches its socket.
#include "base/state_folder.hpp"

#include <fcntl.h>
#include <pwd.h>
#include <sys/socket.h>
#include <sys/un.h>

#include <cerrno>
#include <cstdlib>

namespace mesh {
namespace {

/// A socket address holds 107 bytes, so the folder is named through an open descriptor.
template <class Call>
Result<Descriptor> at_socket(const StateFolder& folder, Call call) {
  Descriptor socket(::socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0));
  const Descriptor root(::open(folder.root.c_str(), O_PATH | O_DIRECTORY | O_CLOEXEC));
  sockaddr_un address{.sun_family = AF_UNIX};
  fmt::format("/proc/self/fd/{}/socket", root.get())
      .copy(std::data(address.sun_path), sizeof address.sun_path - 1);
  if (socket && root && call(socket.get(), reinterpret_cast<sockaddr*>(&address))) return socket;
  const bool absent = errno == ENOENT || errno == ECONNREFUSED;
  Error error = system_failure("cannot use the socket " + folder.socket());
  if (absent) error.fault = Fault::unavailable;
  return error;
}

}  // namespace

std::string default_state_folder() {
  const char* state = std::getenv("XDG_STATE_HOME");
  if (state != nullptr && *state == '/') return std::string{state} + "/mesh";
  const char* home = std::getenv("HOME");
  if (home == nullptr || *home == '\0') {
    const passwd* user = ::getpwuid(::getuid());
    home = user != nullptr ? user->pw_dir : ".";
  }
  return std::string{home} + "/.local/state/mesh";
}

Result<Descriptor> listen_for_clients(const StateFolder& folder) {
  ::unlink(folder.socket().c_str());
  return at_socket(folder, [](int socket, const sockaddr* address) {
    return ::bind(socket, address, sizeof(sockaddr_un)) == 0 && ::listen(socket, SOMAXCONN) == 0;
  });
}

Result<Descriptor> connect_to_member(const StateFolder& folder) {
  return at_socket(folder, [](int socket, const sockaddr* address) {
    return ::connect(socket, address, sizeof(sockaddr_un)) == 0;
  });
}

}  // namespace mesh
