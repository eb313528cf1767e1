// Signal-driven I/O on a pipe, with SIGKILL as the signal.
#include "lifeline.hpp"

#include <fcntl.h>

#include <algorithm>
#include <csignal>

namespace mesh::worker {

bool Lifeline::open() {
  if (ends_[0]) return true;
  std::array<int, 2> made{};
  if (::pipe2(made.data(), O_CLOEXEC) != 0) return false;
  ends_ = {Descriptor{made[0]}, Descriptor{made[1]}};
  return std::all_of(made.begin(), made.end(), [](int end) {
    return ::fcntl(end, F_SETSIG, SIGKILL) == 0 && ::fcntl(end, F_SETFL, O_ASYNC) == 0;
  });
}

bool Lifeline::tie_own_group() const {
  const pid_t group = ::getpid();
  return std::all_of(ends_.begin(), ends_.end(), [group](const Descriptor& end) {
    return ::fcntl(end.get(), F_SETOWN, -group) == 0;
  });
}

}  // namespace mesh::worker
