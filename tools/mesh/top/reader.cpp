// The thread that reads, with its own connection.
#include "top/reader.hpp"

#include <fcntl.h>
#include <sys/eventfd.h>

#include <csignal>

#include "show/interrupt.hpp"

namespace mesh::cli::top {
namespace {

/// The next refresh tries again, and the screen says meanwhile what is wrong.
constexpr ClientSettings client_settings{.absence = 1s};

}  // namespace

Reader::Reader(Place place, Wanted wanted)
    : bell_(::eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)),
      wanted_(std::move(wanted)),
      news_{std::make_shared<Snapshot>(), now()},
      thread_(&Reader::run, this, std::move(place)) {}

Reader::~Reader() {
  {
    const std::scoped_lock lock(mutex_);
    stopping_ = true;
  }
  changed_.notify_one();
  // A caught interrupt is what makes a client give up its request.
  const InterruptCatcher catcher;
  ::raise(SIGINT);
  thread_.join();
}

void Reader::want(const Wanted& wanted) {
  const std::scoped_lock lock(mutex_);
  if (wanted == wanted_) return;
  wanted_ = wanted;
  changed_.notify_one();
}

News Reader::take_news() {
  eventfd_t rings = 0;
  ::eventfd_read(bell_.get(), &rings);
  const std::scoped_lock lock(mutex_);
  return news_;
}

void Reader::run(Place place) {
  const Descriptor nowhere(::open("/dev/null", O_WRONLY | O_CLOEXEC));
  Console quiet(nowhere.get(), nowhere.get());
  place.autostart = false;
  Client client(std::move(place), quiet, client_settings);
  client.set_interruptible(true);
  Snapshot snapshot;
  std::unique_lock lock(mutex_);
  while (!stopping_) {
    const Wanted wanted = wanted_;
    lock.unlock();
    const auto due = std::chrono::steady_clock::now() + refresh_period;
    const Result<> read = refresh(snapshot, client, wanted);
    auto copy = std::make_shared<const Snapshot>(snapshot);
    lock.lock();
    news_ = {std::move(copy), read ? now() : news_.read_at, read ? "" : read.error().message};
    ::eventfd_write(bell_.get(), 1);
    changed_.wait_until(lock, due, [&] { return stopping_ || wanted_ != wanted; });
  }
}

}  // namespace mesh::cli::top
