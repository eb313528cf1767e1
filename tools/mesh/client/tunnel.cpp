// Starts `mesh-remote`, and waits for its first word.
#include "client/tunnel.hpp"

#include <fcntl.h>
#include <poll.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include <array>
#include <cerrno>
#include <csignal>

#include "base/files.hpp"
#include "base/frame.hpp"

namespace mesh::cli {
namespace {

/// An interrupt that comes just before a wait is seen within this.
constexpr Duration longest_wait = 1s;

/// It has a session of its own, so that the Ctrl-C that cancels a job leaves the way open for that.
Result<Tunnel::Opened> start(std::string task, const Place& place) {
  std::array<int, 2> ends{};
  if (::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) {
    return system_failure("cannot make a socket");
  }
  Descriptor own(ends[0]);
  const Descriptor childs(ends[1]);
  posix_spawn_file_actions_t files;
  ::posix_spawn_file_actions_init(&files);
  ::posix_spawn_file_actions_adddup2(&files, childs.get(), STDIN_FILENO);
  ::posix_spawn_file_actions_addopen(&files, STDOUT_FILENO, "/dev/null", O_WRONLY, 0);
  ::posix_spawn_file_actions_adddup2(&files, STDOUT_FILENO, STDERR_FILENO);
  ::posix_spawn_file_actions_addclosefrom_np(&files, STDERR_FILENO + 1);
  posix_spawnattr_t attributes;
  ::posix_spawnattr_init(&attributes);
  ::posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID);
  std::string program = beside_this_executable("mesh-remote");
  std::string folder = place.folder.root;
  const std::array<char*, 4> words{program.data(), task.data(), folder.data(), nullptr};
  pid_t child = 0;
  const int error = ::posix_spawn(&child, words[0], &files, &attributes, words.data(), environ);
  ::posix_spawnattr_destroy(&attributes);
  ::posix_spawn_file_actions_destroy(&files);
  if (error != 0) {
    return failure("cannot run {}: {}; install it beside `mesh`", program, errno_text(error));
  }
  return Tunnel::Opened{std::make_unique<Tunnel>(child), std::move(own)};
}

/// The process has its own deadlines, and says nothing more until it is asked.
Result<> await_outcome(int socket, const std::function<bool()>& gives_up) {
  FrameReader frames;
  while (!gives_up()) {
    pollfd news{.fd = socket, .events = POLLIN};
    if (::poll(&news, 1, static_cast<int>(to_ms(longest_wait))) <= 0) continue;
    std::array<std::uint8_t, 4096> block{};
    const ssize_t got = ::recv(socket, block.data(), block.size(), 0);
    if (got > 0) frames.feed({block.data(), static_cast<std::size_t>(got)});
    const auto next = frames.next();
    if (got <= 0 || !next) {
      return failure("mesh-remote ended without a word; use the one that came with this mesh");
    }
    const std::optional<Envelope>& frame = *next;
    if (!frame) continue;
    if (auto refusal = frame->payload.as<msg::Failure>()) return std::move(*refusal);
    return {};
  }
  return failure("interrupted");
}

}  // namespace

Result<Tunnel::Opened> Tunnel::open(const Place& place, const std::function<bool()>& gives_up) {
  auto opened = start("connect", place);
  if (!opened) return opened;
  if (const auto reached = await_outcome(opened->socket.get(), gives_up); !reached) {
    return reached.error();
  }
  return opened;
}

Result<> Tunnel::log_in(const Place& place, std::string_view token) {
  const auto opened = start("login", place);
  if (!opened) return opened.error();
  const int socket = opened->socket.get();
  if (auto sent = write_all(socket, as_bytes(token)); !sent) return sent;
  ::shutdown(socket, SHUT_WR);
  return await_outcome(socket, [] { return false; });
}

Tunnel::~Tunnel() {
  // Where SIGCHLD is ignored, one that has ended is gone, and its id may be another's.
  if (::waitpid(process_, nullptr, WNOHANG) != 0) return;
  ::kill(process_, SIGKILL);
  while (::waitpid(process_, nullptr, 0) < 0 && errno == EINTR) {
  }
}

}  // namespace mesh::cli
