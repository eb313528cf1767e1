// Finds the right Python, starts it, and moves frames.
#include "interpreter.hpp"

#include <endian.h>
#include <fcntl.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <csignal>
#include <cstdint>
#include <cstring>
#include <system_error>

namespace mesh::python {
namespace {

constexpr std::size_t head_bytes = 9;
constexpr std::size_t usual_buffer_bytes = std::size_t{64} << 10U;
/// Between looks at the process, whose children may keep its sockets open after its death.
constexpr timeval look_period{.tv_sec = 0, .tv_usec = 500'000};

/// Tells its version, and runs the source that it is then sent. Any Python has to get as far as the
/// first, and nothing may be imported from the current folder.
constexpr const char* bootstrap = R"(
import sys
sys.path[:] = [folder for folder in sys.path if folder]
import os, struct
requests, replies = int(sys.argv.pop(1)), int(sys.argv.pop(1))
name = sys.implementation.name if hasattr(sys, "implementation") else "cpython"
version = ("%s %d.%d" % ("Python" if name == "cpython" else name, sys.version_info[0],
                         sys.version_info[1])).encode()
os.write(replies, struct.pack("<cQ", b"V", len(version)) + version)
requests = os.fdopen(requests, "rb")
source = requests.read(struct.unpack("<cQ", requests.read(9))[1])
exec(compile(source, "<mesh>", "exec"),
     {"__name__": "_mesh_guest", "requests": requests, "replies": replies})
)";

std::string_view take_until(char end, std::string_view& text) {
  const std::string_view taken = text.substr(0, text.find(end));
  text.remove_prefix(std::min(text.size(), taken.size() + 1));
  return taken;
}

/// Both ends close at an exec. Gives the child's, and leaves the other in `own`.
int open_sockets(int& own) {
  std::array<int, 2> ends{};
  if (::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) return -1;
  own = ends[0];
  ::setsockopt(own, SOL_SOCKET, SO_RCVTIMEO, &look_period, sizeof look_period);
  ::setsockopt(own, SOL_SOCKET, SO_SNDTIMEO, &look_period, sizeof look_period);
  return ends[1];
}

bool may_try_again() {
  return errno == EINTR || errno == EAGAIN;
}

}  // namespace

std::unique_ptr<Interpreter> Interpreter::start(std::string_view setup) {
  const std::string wanted(take_until('\n', setup));
  std::string_view programs = take_until('\n', setup);
  if (programs.empty() || setup.empty()) {
    throw std::runtime_error("this program is for the Python package `mesh`; use it through that");
  }
  std::string found;
  while (!programs.empty()) {
    const std::string program(take_until('\t', programs));
    std::unique_ptr<Interpreter> python(new Interpreter);
    std::string trouble = python->spawn(program);
    if (trouble.empty()) {
      const std::optional<Frame> version = python->receive();
      if (version && version->body == wanted && python->send('P', setup)) return python;
      trouble = version ? "is " + std::string(version->body) : python->ending();
    }
    found.append(found.empty() ? "" : ", ").append(program).append(" ").append(trouble);
  }
  throw NoInterpreter("the caller has " + wanted + ", but here " + found + "; install " + wanted +
                      " on this member, or name it with python=");
}

std::string Interpreter::spawn(const std::string& program) {
  const std::array theirs{open_sockets(requests_), open_sockets(replies_)};
  int error = errno;
  if (theirs[0] >= 0 && theirs[1] >= 0) {
    for (const int end : theirs) ::fcntl(end, F_SETFD, 0);
    // Unbuffered, so that what it prints is out before a crash can lose it.
    std::array<std::string, 6> words{
        program, "-u", "-c", bootstrap, std::to_string(theirs[0]), std::to_string(theirs[1])};
    std::array<char*, 7> argv{};
    std::transform(words.begin(), words.end(), argv.begin(), [](auto& one) { return one.data(); });
    error = ::posix_spawnp(&process_, argv[0], nullptr, nullptr, argv.data(), environ);
  }
  for (const int end : theirs) ::close(end);
  if (error == 0) return {};
  process_ = -1;
  if (error == ENOENT) return "is missing";
  return "cannot start (" + std::generic_category().message(error) + ")";
}

Interpreter::~Interpreter() {
  if (process_ > 0 && !status_) {
    ::kill(process_, SIGKILL);
    finish();
  }
  ::close(requests_);
  ::close(replies_);
}

bool Interpreter::send(char kind, std::string_view body) {
  std::array<char, head_bytes> head{kind};
  const std::uint64_t size = htole64(body.size());
  std::memcpy(&head[1], &size, sizeof size);
  std::array<iovec, 2> pieces{
      {{head.data(), head.size()}, {const_cast<char*>(body.data()), body.size()}}};
  while (pieces[0].iov_len + pieces[1].iov_len > 0) {
    const msghdr message{.msg_iov = pieces.data(), .msg_iovlen = pieces.size()};
    const ssize_t sent = ::sendmsg(requests_, &message, MSG_NOSIGNAL);
    if (sent < 0 && (!may_try_again() || has_exited())) return false;
    auto left = static_cast<std::size_t>(std::max<ssize_t>(sent, 0));
    for (iovec& piece : pieces) {
      const std::size_t taken = std::min(left, piece.iov_len);
      piece = {static_cast<char*>(piece.iov_base) + taken, piece.iov_len - taken};
      left -= taken;
    }
  }
  return true;
}

std::optional<Frame> Interpreter::receive() {
  if (begin_ == end_) {
    begin_ = end_ = 0;
    if (buffer_.size() != usual_buffer_bytes) buffer_ = std::vector<char>(usual_buffer_bytes);
  }
  if (!fill(head_bytes)) return std::nullopt;
  const char kind = buffer_[begin_];
  std::uint64_t size = 0;
  std::memcpy(&size, &buffer_[begin_ + 1], sizeof size);
  size = le64toh(size);
  begin_ += head_bytes;
  if (!fill(size)) return std::nullopt;
  begin_ += size;
  return Frame{kind, {buffer_.data() + begin_ - size, size}};
}

bool Interpreter::fill(std::size_t size) {
  if (buffer_.size() - begin_ < size) buffer_.resize(begin_ + size);
  while (end_ - begin_ < size) {
    const ssize_t got = ::recv(replies_, &buffer_[end_], buffer_.size() - end_, 0);
    if (got == 0 || (got < 0 && (!may_try_again() || has_exited()))) return false;
    if (got > 0) end_ += static_cast<std::size_t>(got);
  }
  return true;
}

bool Interpreter::has_exited() {
  int status = 0;
  if (!status_ && ::waitpid(process_, &status, WNOHANG) == process_) status_ = status;
  return status_.has_value();
}

int Interpreter::finish() {
  ::shutdown(requests_, SHUT_WR);
  for (int status = 0; !status_;) {
    if (::waitpid(process_, &status, 0) >= 0 || errno != EINTR) status_ = status;
  }
  return *status_;
}

std::string Interpreter::ending() {
  const int status = finish();
  if (!WIFSIGNALED(status)) return "exited with code " + std::to_string(WEXITSTATUS(status));
  const char* name = ::sigabbrev_np(WTERMSIG(status));
  return name == nullptr ? "was killed by signal " + std::to_string(WTERMSIG(status))
                         : std::string("was killed by SIG") + name;
}

}  // namespace mesh::python
