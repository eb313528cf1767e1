// Moves bytes between a pseudo-terminal and its client, no faster than either takes them.
#include "terminal.hpp"

#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <termios.h>

#include <csignal>
#include <cstdlib>

#include "clock.hpp"
#include "exec/terminal_settings.hpp"

namespace mesh::worker {
namespace {

using msg::TerminalState;
using msg::TerminalStep;

/// A terminal has no lasting end of file, and a change of its mode eats one that waits. So the key
/// is typed again whenever the last has been read.
constexpr Duration end_of_file_period = 100ms;

void drop_front(Bytes& bytes, std::uint64_t count) {
  bytes.erase(bytes.begin(), bytes.begin() + static_cast<std::ptrdiff_t>(count));
}

/// The kernel sends SIGWINCH if this is a change.
void resize(int master, std::uint16_t rows, std::uint16_t columns) {
  const winsize size{.ws_row = rows, .ws_col = columns};
  if (rows > 0 && columns > 0) ::ioctl(master, TIOCSWINSZ, &size);
}

}  // namespace

Terminal::Terminal(Assignment& job, const Batches& batches)
    : job_(job),
      batches_(batches),
      start_(static_cast<std::uint64_t>(now().time_since_epoch().count())),
      heard_(now()) {}

Terminal::~Terminal() {
  if (read_) job_.channel.send(msg::TerminalReply{.state = TerminalState::absent}, read_->tag);
}

bool Terminal::open() {
  master_.reset(::posix_openpt(O_RDWR | O_NOCTTY | O_CLOEXEC | O_NONBLOCK));
  std::array<char, 64> name{};
  if (!master_ || ::unlockpt(master_.get()) != 0 ||
      ::ptsname_r(master_.get(), name.data(), name.size()) != 0) {
    return false;
  }
  device_.reset(::open(name.data(), O_RDWR | O_NOCTTY | O_CLOEXEC));
  if (!device_) return false;
  // The group tty may otherwise write to it, and `write` lets any user do so.
  ::fchmod(device_.get(), 0600);
  resize(master_.get(), job_.spec.terminal_rows, job_.spec.terminal_columns);
  return true;
}

bool Terminal::await_client() {
  while (!attached_ && why_hung_up_.empty() && !batches_.aborted()) wait_for_news(due());
  return why_hung_up_.empty() && !batches_.aborted();
}

void Terminal::finish(bool stopped, Instant deadline) {
  state_ = stopped ? TerminalState::stopped : TerminalState::ended;
  Instant last = std::max(deadline, now() + terminal_settings.farewell);
  for (advance(); !told_end_ && why_hung_up_.empty() && now() < last;) {
    if (batches_.aborted()) last = std::min(last, now() + terminal_settings.farewell);
    wait_for_news(std::min(last, due()));
  }
  while (now() < cancel_due_ && !batches_.aborted()) wait_for_news(cancel_due_);
}

void Terminal::wait_for_news(Instant deadline) {
  // A frame that was read earlier may be the very one to wait for.
  std::optional<Envelope> frame = job_.channel.next();
  if (!frame) {
    std::array<pollfd, 2> sources{{{job_.channel.descriptor(), POLLIN, 0}, awaited()}};
    ::poll(sources.data(), sources.size(), static_cast<int>(to_ms(deadline - now()) + 1));
    job_.channel.read(false);
    frame = job_.channel.next();
  }
  for (; frame; frame = job_.channel.next()) {
    if (frame->payload.is<msg::Peek>()) job_.channel.send(msg::Peeked{}, frame->tag);
    hear(*frame);
  }
  advance();
}

pollfd Terminal::awaited() const {
  pollfd source{.fd = master_.get()};
  if (output_.size() < terminal_settings.output_bytes) source.events |= POLLIN;
  if (!input_.empty()) source.events |= POLLOUT;
  return source;
}

Instant Terminal::due() const {
  if (!master_) return now() + terminal_settings.patience;
  Instant next = heard_ + terminal_settings.patience;
  if (read_) next = std::min(next, read_->until);
  return owes_end_of_file() ? std::min(next, next_end_of_file_) : next;
}

void Terminal::hear(const Envelope& frame) {
  const auto request = frame.payload.as<msg::TerminalRequest>();
  if (!request) return;
  const bool greets = request->step == TerminalStep::greet;
  if (!master_ || (!greets && request->start != start_)) {
    job_.channel.send(msg::TerminalReply{.state = TerminalState::absent}, frame.tag);
    return;
  }
  heard_ = now();
  if (request->step == TerminalStep::read) {
    read(*request, frame.tag);
  } else if (request->step == TerminalStep::write) {
    write(*request, frame.tag);
  } else {
    if (request->step == TerminalStep::hang_up) {
      hang_up("its client hung up");
      cancel_due_ = now() + terminal_settings.silence;
    }
    job_.channel.send(msg::TerminalReply{.start = start_}, frame.tag);
  }
}

void Terminal::attach(const msg::TerminalRequest& request) {
  attached_ = true;
  termios modes{};
  if (::tcgetattr(device_.get(), &modes) != 0) return;
  modes.c_iflag |= IUTF8;
  if (request.erase != 0) modes.c_cc[VERASE] = request.erase;
  if (request.piped) {
    modes.c_lflag &= ~tcflag_t{ECHO};
    modes.c_oflag &= ~tcflag_t{OPOST};
  }
  ::tcsetattr(device_.get(), TCSANOW, &modes);
}

void Terminal::read(const msg::TerminalRequest& request, std::uint64_t tag) {
  if (request.offset > seen_ && request.offset - seen_ <= output_.size()) {
    drop_front(output_, request.offset - std::exchange(seen_, request.offset));
  }
  // The client has given up one of the two, and which is not known.
  if (read_) job_.channel.send(msg::TerminalReply{.start = start_, .offset = seen_}, read_->tag);
  read_ = {tag, now() + terminal_settings.beat};
}

void Terminal::write(const msg::TerminalRequest& request, std::uint64_t tag) {
  if (!attached_) attach(request);
  resize(master_.get(), request.rows, request.columns);
  if (request.offset <= taken_ && taken_ - request.offset <= request.bytes.size()) {
    const ByteView fresh = ByteView{request.bytes}.subspan(taken_ - request.offset);
    const ByteView fits =
        fresh.first(std::min(fresh.size(), terminal_settings.input_bytes - input_.size()));
    input_.insert(input_.end(), fits.begin(), fits.end());
    taken_ += fits.size();
    input_ended_ = input_ended_ || (request.input_ends && fits.size() == fresh.size());
  }
  if (request.signal_serial > signal_serial_) {
    signal_serial_ = request.signal_serial;
    if (const pid_t group = ::tcgetpgrp(master_.get()); group > 1) ::kill(-group, request.signal);
  }
  job_.channel.send(msg::TerminalReply{.start = start_, .offset = taken_}, tag);
}

void Terminal::hang_up(std::string why) {
  why_hung_up_ = std::move(why);
  master_.reset();
  device_.reset();
  if (const auto read = std::exchange(read_, std::nullopt)) {
    job_.channel.send(msg::TerminalReply{.state = TerminalState::absent}, read->tag);
  }
}

void Terminal::advance() {
  if (!master_) return;
  if (now() >= heard_ + terminal_settings.patience) {
    hang_up(attached_ ? "its client was lost" : "no client came to its terminal");
    return;
  }
  pass_input();
  take_output();
  answer_read();
}

bool Terminal::owes_end_of_file() const {
  return input_ended_ && input_.empty() && state_ == TerminalState::open;
}

void Terminal::pass_input() {
  if (owes_end_of_file() && now() >= next_end_of_file_) {
    next_end_of_file_ = now() + end_of_file_period;
    pollfd unread{device_.get(), POLLIN, 0};
    termios modes{};
    if (::poll(&unread, 1, 0) == 0 && ::tcgetattr(device_.get(), &modes) == 0) {
      input_.push_back(modes.c_cc[VEOF]);
    }
  }
  if (input_.empty()) return;
  const ssize_t written = ::write(master_.get(), input_.data(), input_.size());
  if (written > 0) drop_front(input_, static_cast<std::uint64_t>(written));
}

void Terminal::take_output() {
  // The most that a terminal gives at once.
  std::array<std::uint8_t, 4096> block;
  while (output_.size() < terminal_settings.output_bytes) {
    const std::size_t room = terminal_settings.output_bytes - output_.size();
    const ssize_t got = ::read(master_.get(), block.data(), std::min(room, block.size()));
    if (got <= 0) {
      drained_ = state_ != TerminalState::open;
      return;
    }
    output_.insert(output_.end(), block.begin(), block.begin() + got);
  }
}

void Terminal::answer_read() {
  if (!read_ || (output_.empty() && !drained_ && now() < read_->until)) return;
  const std::size_t size = std::min(output_.size(), terminal_settings.max_message_bytes);
  // If this last answer is lost, the client still has every byte.
  told_end_ = drained_ && output_.empty();
  job_.channel.send(msg::TerminalReply{.state = told_end_ ? state_ : TerminalState::open,
                                       .start = start_,
                                       .offset = seen_,
                                       .bytes = to_bytes(ByteView{output_}.first(size))},
                    std::exchange(read_, std::nullopt)->tag);
}

}  // namespace mesh::worker
