// Sets and restores the modes of stdin.
#include "show/raw_terminal.hpp"

#include <sys/ioctl.h>
#include <sys/signalfd.h>
#include <termios.h>

#include <array>

namespace mesh::cli {
namespace {

constexpr std::array crashes{SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT, SIGTRAP, SIGSYS};
/// The first two stop a background process before it takes the terminal from another.
constexpr std::array own_signals{SIGTTIN, SIGTTOU, SIGPIPE, SIGCHLD};

termios modes_before{};

void restore_and_die(int signal) {
  ::tcsetattr(STDIN_FILENO, TCSANOW, &modes_before);
  ::raise(signal);
}

void on_crash(void (*handler)(int)) {
  struct sigaction action {};
  action.sa_handler = handler;
  action.sa_flags = static_cast<int>(SA_RESETHAND);
  for (const int signal : crashes) ::sigaction(signal, &action, nullptr);
}

}  // namespace

TerminalSize terminal_size() {
  for (const int descriptor : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    winsize size{};
    if (::ioctl(descriptor, TIOCGWINSZ, &size) == 0 && size.ws_row > 0 && size.ws_col > 0) {
      return {size.ws_row, size.ws_col};
    }
  }
  return {};
}

RawTerminal::RawTerminal() : is_terminal_(::tcgetattr(STDIN_FILENO, &modes_before) == 0) {
  sigset_t taken;
  ::sigfillset(&taken);
  for (const int signal : crashes) ::sigdelset(&taken, signal);
  for (const int signal : own_signals) ::sigdelset(&taken, signal);
  ::pthread_sigmask(SIG_BLOCK, &taken, &mask_before_);
  signals_.reset(::signalfd(-1, &taken, SFD_CLOEXEC | SFD_NONBLOCK));
  if (is_terminal_) on_crash(restore_and_die);
  make_raw();
}

RawTerminal::~RawTerminal() {
  if (is_terminal_) {
    ::tcsetattr(STDIN_FILENO, TCSANOW, &modes_before);
    on_crash(SIG_DFL);
  }
  // These were meant for the item.
  while (take_signal() != 0) {
  }
  ::pthread_sigmask(SIG_SETMASK, &mask_before_, nullptr);
}

std::uint8_t RawTerminal::erase_key() const {
  return is_terminal_ ? modes_before.c_cc[VERASE] : 0;
}

void RawTerminal::make_raw() const {
  if (!is_terminal_) return;
  termios modes = modes_before;
  ::cfmakeraw(&modes);
  ::tcsetattr(STDIN_FILENO, TCSANOW, &modes);
}

int RawTerminal::take_signal() const {
  signalfd_siginfo signal{};
  return ::read(signals_.get(), &signal, sizeof signal) > 0 ? static_cast<int>(signal.ssi_signo)
                                                            : 0;
}

}  // namespace mesh::cli
