// The threads behind a dialler.
#include "net/dialler.hpp"

#include <sys/socket.h>

#include <mutex>
#include <system_error>
#include <thread>

namespace mesh {

struct Dialler::Shared {
  Descriptor bell;
  std::mutex mutex;
  std::vector<Finished> finished;

  void finish(std::uint64_t ticket, DialOutcome outcome) {
    const std::lock_guard lock(mutex);
    finished.push_back({ticket, std::move(outcome)});
    ::send(bell.get(), "!", 1, MSG_NOSIGNAL | MSG_DONTWAIT);
  }
};

Dialler::Dialler(Descriptor bell, std::size_t max_dials, Duration timeout)
    : shared_(std::make_shared<Shared>()), max_dials_(max_dials), timeout_(timeout) {
  shared_->bell = std::move(bell);
}

void Dialler::start(std::uint64_t ticket, const std::string& address) {
  if (++uncollected_ > max_dials_) {
    shared_->finish(ticket, {.why = fmt::format("{} dials are under way already", max_dials_)});
    return;
  }
  try {
    std::thread([shared = shared_, ticket, address, timeout = timeout_] {
      shared->finish(ticket, dial_and_wait(address, timeout));
    }).detach();
  } catch (const std::system_error& error) {
    shared_->finish(ticket, {.why = fmt::format("cannot start a thread: {}", error.what())});
  }
}

std::vector<Dialler::Finished> Dialler::collect() {
  const std::lock_guard lock(shared_->mutex);
  uncollected_ -= shared_->finished.size();
  return std::exchange(shared_->finished, {});
}

}  // namespace mesh
