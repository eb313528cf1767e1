// Feeds a child's stdin and gathers its stdout and stderr in one loop.
#include "hosts/child.hpp"

#include <poll.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include <array>
#include <cerrno>
#include <csignal>

#include "base/descriptor.hpp"
#include "client/local_member.hpp"
#include "show/interrupt.hpp"

namespace mesh::cli::hosts {
namespace {

constexpr std::size_t kept_err_bytes = 8192;
constexpr Duration child_look = 20ms;
/// In which ssh takes its proxy command down with it.
constexpr Duration child_grace = 1s;

/// This process's ends of the child's stdin, stdout and stderr.
using ChildStreams = std::array<Descriptor, 3>;

Result<pid_t> spawn_with_streams(Words& words, ChildStreams& ours) {
  ChildStreams theirs;
  for (std::size_t stream = 0; stream < ours.size(); ++stream) {
    std::array<int, 2> ends{};
    if (::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) {
      return system_failure("cannot start " + words.front());
    }
    ours.at(stream).reset(ends[0]);
    theirs.at(stream).reset(ends[1]);
  }
  posix_spawn_file_actions_t files;
  ::posix_spawn_file_actions_init(&files);
  for (int stream = STDIN_FILENO; const Descriptor& end : theirs) {
    ::posix_spawn_file_actions_adddup2(&files, end.get(), stream++);
  }
  std::vector<char*> pointers;
  for (std::string& word : words) pointers.push_back(word.data());
  pointers.push_back(nullptr);
  pid_t child = 0;
  const int error = ::posix_spawnp(&child, pointers[0], &files, nullptr, pointers.data(), environ);
  ::posix_spawn_file_actions_destroy(&files);
  if (error == 0) return child;
  return failure("cannot run {}: {}; install it, or add its folder to PATH", words.front(),
                 errno_text(error));
}

/// Whether anything came.
bool take_from_stream(Descriptor& stream, std::string& text) {
  if (!stream) return false;
  std::array<char, 65536> block{};
  const ssize_t got = ::recv(stream.get(), block.data(), block.size(), MSG_DONTWAIT);
  if (got > 0) text.append(block.data(), static_cast<std::size_t>(got));
  if (got == 0 || (got < 0 && errno != EAGAIN && errno != EINTR)) stream.reset();
  return got > 0;
}

void give_to_stream(Descriptor& stream, std::string_view& rest) {
  if (!stream) return;
  const ssize_t sent = ::send(stream.get(), rest.data(), rest.size(), MSG_DONTWAIT | MSG_NOSIGNAL);
  if (sent > 0) rest.remove_prefix(static_cast<std::size_t>(sent));
  if (rest.empty() || (sent < 0 && errno != EAGAIN && errno != EINTR)) stream.reset();
}

void end_child(pid_t child) {
  ::kill(child, SIGTERM);
  for (const Instant deadline = now() + child_grace; now() < deadline; nap(1ms)) {
    if (::waitpid(child, nullptr, WNOHANG) != 0) return;
  }
  ::kill(child, SIGKILL);
  ::waitpid(child, nullptr, 0);
}

}  // namespace

Result<ChildEnd> run_child(ChildRun run) {
  if (interrupted()) return failure("interrupted");
  ChildStreams streams;
  const auto child = spawn_with_streams(run.words, streams);
  if (!child) return child.error();
  auto& [in, out, err] = streams;
  ChildEnd end;
  int status = 0;
  // Its exit ends the wait, and not that of its streams, which a shared ssh connection keeps open.
  bool exited = false;
  for (const Instant deadline = now() + run.limit; !interrupted();) {
    exited = exited || ::waitpid(*child, &status, WNOHANG) != 0;
    give_to_stream(in, run.input);
    const bool printed = take_from_stream(out, end.out);
    const bool complained = take_from_stream(err, end.err);
    if (end.err.size() > kept_err_bytes) end.err.erase(0, end.err.size() - kept_err_bytes);
    end.timed_out = !exited && now() >= deadline;
    if ((exited && !printed && !complained) || now() >= deadline) break;
    if (end.out.size() >= run.out_bytes) break;
    std::array wanted{pollfd{in.get(), POLLOUT, 0}, pollfd{out.get(), POLLIN, 0},
                      pollfd{err.get(), POLLIN, 0}};
    if (!exited) ::poll(wanted.data(), wanted.size(), static_cast<int>(to_ms(child_look)));
  }
  if (!exited) end_child(*child);
  if (interrupted()) return failure("interrupted");
  if (exited && WIFEXITED(status)) end.code = WEXITSTATUS(status);
  return end;
}

}  // namespace mesh::cli::hosts
