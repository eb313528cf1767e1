// The signal handler and its two flags.
#include "show/interrupt.hpp"

#include <unistd.h>

#include <atomic>
#include <csignal>

namespace mesh::cli {
namespace {

std::atomic<bool> catching{false};
std::atomic<bool> caught{false};

void on_signal(int /*number*/) {
  if (!catching || caught.exchange(true)) ::_exit(exit_interrupted);
}

}  // namespace

void handle_signals() {
  struct sigaction action {};
  action.sa_handler = on_signal;
  ::sigaction(SIGINT, &action, nullptr);
  ::sigaction(SIGTERM, &action, nullptr);
  action.sa_handler = SIG_IGN;
  ::sigaction(SIGPIPE, &action, nullptr);
}

InterruptCatcher::InterruptCatcher() {
  catching = true;
}

InterruptCatcher::~InterruptCatcher() {
  catching = false;
  caught = false;
}

bool interrupted() {
  return caught;
}

}  // namespace mesh::cli
