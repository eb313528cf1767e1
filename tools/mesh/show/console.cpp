// Writes to stdout and stderr, and keeps the progress line out of the way of both.
#include "show/console.hpp"

#include <poll.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <cerrno>
#include <utility>

#include "show/interrupt.hpp"
#include "show/text.hpp"

namespace mesh::cli {
namespace {

/// What a pipe holds, so that its reader works while the next buffer fills.
constexpr std::size_t buffer_bytes = std::size_t{64} << 10U;

/// Returns errno or 0. An interrupt ends it, so that a reader who has stopped cannot block a
/// cancel.
int write_fully(int descriptor, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t written = ::write(descriptor, bytes.data(), bytes.size());
    if (written >= 0) {
      bytes.remove_prefix(static_cast<std::size_t>(written));
    } else if (errno == EAGAIN) {
      pollfd room{.fd = descriptor, .events = POLLOUT};
      ::poll(&room, 1, -1);
    } else if (errno != EINTR) {
      return errno;
    }
    if (!bytes.empty() && interrupted()) return EINTR;
  }
  return 0;
}

}  // namespace

Console::Console(int out, int err)
    : out_(out),
      err_(err),
      out_is_terminal_(::isatty(out) == 1),
      err_is_terminal_(::isatty(err) == 1) {}

std::size_t Console::columns() const {
  winsize size{};
  return ::ioctl(err_, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col : 80U;
}

void Console::print(std::string_view bytes) {
  buffer_ += bytes;
  if (buffer_.size() >= buffer_bytes) flush();
}

void Console::flush() {
  if (buffer_.empty()) return;
  if (out_is_terminal_ && err_is_terminal_) {
    erase_progress();
    mid_line_ = buffer_.back() != '\n';
  }
  if (write_error_ == 0) write_error_ = write_fully(out_, buffer_);
  buffer_.clear();
  draw_progress();
}

void Console::print_error(std::string_view bytes) {
  if (bytes.empty()) return;
  flush();
  erase_progress();
  write_fully(err_, bytes);
  mid_line_ = bytes.back() != '\n';
  draw_progress();
}

void Console::check_reader() {
  pollfd state{.fd = out_};
  if (write_error_ == 0 && ::poll(&state, 1, 0) > 0) write_error_ = EPIPE;
}

void Console::say(std::string_view text) {
  held_ += printable(text) + "\n";
  if (!holding_) release_messages();
}

void Console::note(std::string_view text) {
  say("mesh: " + std::string{text});
}

void Console::warn(std::string_view text) {
  note("warning: " + std::string{text});
}

void Console::release_messages(std::string_view first_line) {
  holding_ = false;
  if (!first_line.empty()) held_.insert(0, printable(first_line) + "\n");
  if (held_.empty()) return;
  flush();
  if (mid_line_) held_.insert(0, "\n");
  print_error(std::exchange(held_, {}));
}

void Console::set_progress(std::string line) {
  if (!err_is_terminal_) return;
  progress_ = std::move(line);
  if (progress_.empty()) erase_progress();
  progress_drawn_ = false;
  draw_progress();
}

void Console::erase_progress() {
  if (std::exchange(progress_drawn_, false)) write_fully(err_, "\r\x1b[K");
}

void Console::draw_progress() {
  if (progress_.empty() || progress_drawn_ || mid_line_) return;
  // A line that wraps could not be erased.
  write_fully(err_, "\r" + progress_.substr(0, columns() - 1) + "\x1b[K");
  progress_drawn_ = true;
}

}  // namespace mesh::cli
