// Takes the terminal, and waits for keys, signals and news.
#include "top/live.hpp"

#include <poll.h>
#include <termios.h>

#include <cerrno>

#include "show/raw_terminal.hpp"
#include "top/layout.hpp"
#include "top/painter.hpp"
#include "top/reader.hpp"
#include "top/steering.hpp"

namespace mesh::cli::top {
namespace {

/// The alternate screen, no cursor, and no wrapping: a character that is wider than was thought
/// then spoils only its own line.
constexpr std::string_view take_screen = "\x1b[?1049h\x1b[?25l\x1b[?7l";
constexpr std::string_view return_screen = "\x1b[m\x1b[?7h\x1b[?25h\x1b[?1049l";
/// An escape that nothing follows within this is the key of that name.
constexpr Duration escape_pause = 50ms;

class Screen {
 public:
  explicit Screen(Console& console) : console_(console) { send(take_screen); }
  Screen(const Screen&) = delete;
  Screen& operator=(const Screen&) = delete;
  ~Screen() { send(return_screen); }

  const RawTerminal& terminal() const { return terminal_; }
  void send(std::string_view bytes) {
    console_.print(bytes);
    console_.flush();
  }

 private:
  Console& console_;
  RawTerminal terminal_;
};

class Session {
 public:
  Session(Console& console, const Place& place, Abilities abilities)
      : console_(console), utf8_(abilities.utf8), painter_(abilities.colour) {
    take_terminal();
    reader_ = std::make_unique<Reader>(place, wanted_for(scene()));
  }

  Exit run() {
    while (!exit_) {
      news_ = reader_->take_news();
      reader_->want(wanted_for(scene()));
      screen_->send(painter_.changes(layout(scene())));
      wait();
    }
    return *exit_;
  }

 private:
  Scene scene() const {
    return {view_, *news_.snapshot, canvas_, now() - news_.read_at, news_.trouble};
  }

  void take_terminal() {
    // In the background this stops the process, before it can take the shell's modes for its own.
    ::tcdrain(STDIN_FILENO);
    screen_ = std::make_unique<Screen>(console_);
    start_afresh();
  }

  void start_afresh() {
    const TerminalSize size = terminal_size();
    canvas_ = {size.rows, size.columns, utf8_};
    painter_.forget();
  }

  /// The key stops the whole process group, as it would on a terminal that is not raw.
  void suspend(pid_t whom) {
    screen_.reset();
    ::kill(whom, SIGTSTP);
    take_terminal();
  }

  void wait() {
    std::array<pollfd, 3> events{{{STDIN_FILENO, POLLIN, 0},
                                  {screen_->terminal().signals(), POLLIN, 0},
                                  {reader_->bell(), POLLIN, 0}}};
    const Duration longest = typed_.empty() ? 2 * refresh_period : escape_pause;
    ::poll(events.data(), events.size(), static_cast<int>(to_ms(longest)));
    while (const int signal = screen_->terminal().take_signal()) on_signal(signal);
    // After a signal, what was typed may have gone to the shell, and a read would wait.
    if (events[0].revents != 0 && events[1].revents == 0) read_typed();
    for (const Key key : take_keys(typed_, now() - typed_at_ >= escape_pause)) {
      if (!exit_) on_key(key);
    }
    if (console_.write_error() != 0) exit_ = Exit::interrupted;
  }

  void read_typed() {
    std::array<char, 256> block{};
    const ssize_t got = ::read(STDIN_FILENO, block.data(), block.size());
    if (got > 0) {
      typed_.append(block.data(), static_cast<std::size_t>(got));
      typed_at_ = now();
    } else if (got == 0 || (errno != EINTR && errno != EAGAIN)) {
      exit_ = Exit::interrupted;
    }
  }

  void on_signal(int signal) {
    if (signal == SIGTSTP) {
      suspend(::getpid());
    } else if (signal == SIGCONT) {
      screen_->terminal().make_raw();
      screen_->send(take_screen);
      start_afresh();
    } else if (signal == SIGWINCH) {
      start_afresh();
    } else if (signal != SIGURG && signal != SIGPROF) {
      exit_ = Exit::interrupted;
    }
  }

  void on_key(Key key) {
    if (key == Key::interrupt) {
      exit_ = Exit::interrupted;
    } else if (key == letter('q') && !view_.prompt) {
      exit_ = Exit::success;
    } else if (key == Key::suspend) {
      suspend(0);
    } else if (key == Key::redraw) {
      start_afresh();
    } else {
      view_ = after_key(scene(), key);
    }
  }

  Console& console_;
  bool utf8_;
  Painter painter_;
  Canvas canvas_;
  View view_;
  News news_{std::make_shared<Snapshot>(), now()};
  std::string typed_;
  Instant typed_at_;
  std::optional<Exit> exit_;
  /// It starts after the screen, whose signal mask it needs, and ends after it, so that a read
  /// that hangs never holds the terminal.
  std::unique_ptr<Reader> reader_;
  std::unique_ptr<Screen> screen_;
};

}  // namespace

Exit watch_live(Console& console, const Place& place, Abilities abilities) {
  return Session(console, place, abilities).run();
}

}  // namespace mesh::cli::top
