// The client's half of schema/terminal.fbs. Input and output each have a thread and a connection,
// so that neither waits for the other.
#include "client/terminal_session.hpp"

#include <poll.h>
#include <sys/eventfd.h>

#include <array>
#include <cerrno>
#include <climits>
#include <deque>
#include <mutex>
#include <thread>

#include "client/job.hpp"
#include "exec/terminal_settings.hpp"
#include "show/raw_terminal.hpp"

namespace mesh::cli {
namespace {

using Cause = SessionEnd::Cause;
using msg::TerminalState;
using msg::TerminalStep;

/// Before input for which there was no room is offered again, and after a failure.
constexpr Duration terminal_retry_pause = 20ms;
/// It doubles while the item reads nothing.
constexpr Duration longest_pause = 320ms;
/// Signals that are still to be sent; more are dropped.
constexpr std::size_t max_signals = 64;

int poll_ms(Duration wait) {
  return static_cast<int>(to_ms(wait + 999us));
}

/// The first of the two threads to meet an end tells the other.
class Ending {
 public:
  void set(Cause cause, std::string why = {}) {
    const std::lock_guard lock(mutex_);
    if (!end_) end_ = {cause, std::move(why)};
    ::eventfd_write(bell_.get(), 1);
  }
  std::optional<SessionEnd> get() {
    const std::lock_guard lock(mutex_);
    return end_;
  }
  pollfd awaited() const { return {bell_.get(), POLLIN, 0}; }

 private:
  std::mutex mutex_;
  std::optional<SessionEnd> end_;
  Descriptor bell_{::eventfd(0, EFD_CLOEXEC)};
};

class Line {
 public:
  Line(Place place, const Attachment& attachment, Ending& ending)
      : attachment_(attachment), ending_(ending), client_(joined_only(std::move(place)), mute_) {}

  msg::TerminalRequest request(TerminalStep step) const {
    msg::TerminalRequest made = attachment_.request;
    made.step = step;
    return made;
  }

  /// Nothing if it should be asked again, unless the session has ended.
  std::optional<msg::TerminalReply> ask(const msg::TerminalRequest& request) {
    const Instant asked = now();
    auto reply = client_.ask<msg::TerminalReply>(request, {attachment_.member, longest_wait});
    if (reply) {
      silent_since_.reset();
      return std::move(*reply);
    }
    silent_since_ = silent_since_.value_or(asked);
    if (reply.error().fault != Fault::unavailable ||
        now() - *silent_since_ >= terminal_settings.patience) {
      ending_.set(Cause::unreachable, reply.error().message);
    }
    nap(terminal_retry_pause);
    return std::nullopt;
  }

  /// An item whose member is lost during an election is lent again, and waits there in vain.
  bool item_is_gone() {
    const auto view =
        view_job(client_, {.job = attachment_.request.job, .detail = true}, {.patience = 1s});
    if (!view) return false;
    return has_ended(view->state) ||
           (!view->running.empty() && view->running.front().member() != attachment_.member);
  }

 private:
  static constexpr Duration longest_wait = terminal_settings.silence + terminal_settings.beat;

  static Place joined_only(Place place) {
    place.autostart = false;
    return place;
  }

  const Attachment& attachment_;
  Ending& ending_;
  /// The screen is the item's.
  Console mute_{-1, -1};
  Client client_;
  std::optional<Instant> silent_since_;
};

/// In pieces that a ready pipe takes whole, so that it never waits beyond the session's end.
bool show(ByteView bytes, Ending& ending) {
  while (!bytes.empty()) {
    std::array<pollfd, 2> events{{{STDOUT_FILENO, POLLOUT, 0}, ending.awaited()}};
    ::poll(events.data(), events.size(), -1);
    if (events[1].revents != 0) return false;
    const ssize_t written =
        ::write(STDOUT_FILENO, bytes.data(), std::min<std::size_t>(bytes.size(), PIPE_BUF));
    if (written > 0) bytes = bytes.subspan(static_cast<std::size_t>(written));
    if (written < 0 && errno != EAGAIN && errno != EINTR) {
      ending.set(Cause::hung_up);
      return false;
    }
  }
  return true;
}

/// Only this side takes the item's end from the member, since all output comes before it.
void carry_output(Line& line, Ending& ending) {
  msg::TerminalRequest request = line.request(TerminalStep::read);
  while (!ending.get()) {
    const auto reply = line.ask(request);
    if (!reply) {
      if (!ending.get() && line.item_is_gone()) ending.set(Cause::absent);
    } else if (reply->state == TerminalState::open) {
      if (reply->offset == request.offset && show(reply->bytes, ending)) {
        request.offset += reply->bytes.size();
      }
    } else if (reply->state == TerminalState::absent) {
      ending.set(Cause::absent);
    } else {
      ending.set(reply->state == TerminalState::ended ? Cause::ended : Cause::stopped);
    }
  }
}

class Keyboard {
 public:
  Keyboard(Line& line, Ending& ending, const RawTerminal& terminal, Duration grace)
      : line_(line), ending_(ending), terminal_(terminal), grace_(grace) {
    request_.piped = !terminal.is_terminal();
    request_.erase = terminal.erase_key();
  }

  void carry() {
    while (!ending_.get()) {
      if (now() >= next_write_) write();
      wait();
      if (now() >= end_by_) ending_.set(Cause::terminated);
    }
  }

 private:
  void write() {
    const TerminalSize size = terminal_size();
    request_.rows = size.rows;
    request_.columns = size.columns;
    if (request_.signal == 0 && !signals_.empty()) {
      request_.signal = signals_.front();
      ++request_.signal_serial;
      signals_.pop_front();
    }
    const auto reply = line_.ask(request_);
    if (!reply) return;
    next_write_ = now() + terminal_settings.beat;
    if (reply->state != TerminalState::open) return;
    request_.signal = 0;
    Bytes& unsent = request_.bytes;
    const auto taken = std::min<std::uint64_t>(reply->offset - request_.offset, unsent.size());
    unsent.erase(unsent.begin(), unsent.begin() + static_cast<std::ptrdiff_t>(taken));
    request_.offset += taken;
    pause_ = taken > 0 ? terminal_retry_pause : std::min(2 * pause_, longest_pause);
    if (!unsent.empty()) next_write_ = now() + pause_;
    if (!signals_.empty()) next_write_ = now();
  }

  void wait() {
    // With no events, only a terminal's hang-up is heard.
    const bool reads = !request_.input_ends && request_.bytes.empty();
    const pollfd input{reads || terminal_.is_terminal() ? STDIN_FILENO : -1,
                       static_cast<short>(reads ? POLLIN : 0), 0};
    std::array<pollfd, 3> events{{input, {terminal_.signals(), POLLIN, 0}, ending_.awaited()}};
    ::poll(events.data(), events.size(), poll_ms(std::min(next_write_, end_by_) - now()));
    if (events[2].revents != 0) return;
    if (events[0].revents != 0 && reads) read();
    if (events[0].revents != 0 && !reads) ending_.set(Cause::hung_up);
    if (events[1].revents != 0) on_signal(terminal_.take_signal());
  }

  void read() {
    const ssize_t got = ::read(STDIN_FILENO, block_.data(), block_.size());
    if (got < 0 && (errno == EAGAIN || errno == EINTR)) return;
    if (got > 0) request_.bytes.assign(block_.begin(), block_.begin() + got);
    request_.input_ends = got <= 0;
    // A raw terminal has no end of file.
    if (got <= 0 && terminal_.is_terminal()) ending_.set(Cause::hung_up);
    next_write_ = now();
  }

  void on_signal(int signal) {
    next_write_ = now();
    if (signal == SIGCONT) terminal_.make_raw();
    if (signal == SIGTERM) end_by_ = std::min(end_by_, now() + grace_);
    if (signal == SIGHUP) {
      ending_.set(Cause::hung_up);
    } else if (signal != 0 && signal != SIGWINCH && signals_.size() < max_signals) {
      signals_.push_back(signal);
    }
  }

  Line& line_;
  Ending& ending_;
  const RawTerminal& terminal_;
  Duration grace_;
  /// Holds all that has not been confirmed.
  msg::TerminalRequest request_ = line_.request(TerminalStep::write);
  Bytes block_ = Bytes(terminal_settings.max_message_bytes);
  std::deque<int> signals_;
  Duration pause_ = terminal_retry_pause;
  Instant next_write_ = now();
  Instant end_by_ = Instant::max();
};

}  // namespace

SessionEnd run_terminal_session(const Place& place, const Attachment& attachment) {
  Ending ending;
  Line keys(place, attachment, ending);
  Line screen(place, attachment, ending);
  std::jthread output;
  {
    const RawTerminal terminal;
    output = std::jthread([&] { carry_output(screen, ending); });
    Keyboard(keys, ending, terminal, attachment.grace).carry();
  }
  SessionEnd end = *ending.get();
  if (end.cause == Cause::hung_up || end.cause == Cause::terminated) {
    keys.ask(keys.request(TerminalStep::hang_up));
  }
  return end;
}

}  // namespace mesh::cli
