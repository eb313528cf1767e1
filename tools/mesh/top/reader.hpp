// Refreshes a snapshot on a thread of its own, so that no key waits for the fleet.
#pragma once

#include <condition_variable>
#include <memory>
#include <mutex>
#include <thread>

#include "client/client.hpp"
#include "top/snapshot.hpp"

namespace mesh::cli::top {

constexpr Duration refresh_period = 250ms;

struct News {
  std::shared_ptr<const Snapshot> snapshot;
  /// When the last refresh that read everything ended.
  Instant read_at;
  /// Why the latest one did not.
  std::string trouble;
};

class Reader {
 public:
  /// The thread takes the caller's signal mask.
  Reader(Place place, Wanted wanted);
  Reader(const Reader&) = delete;
  Reader& operator=(const Reader&) = delete;
  /// Waits at most a second for a read that hangs. SIGINT must not be blocked.
  ~Reader();

  /// A change is read without waiting for the period.
  void want(const Wanted& wanted);
  /// Readable when there is news.
  int bell() const { return bell_.get(); }
  News take_news();

 private:
  void run(Place place);

  Descriptor bell_;
  std::mutex mutex_;
  std::condition_variable changed_;
  Wanted wanted_;
  News news_;
  bool stopping_ = false;
  std::thread thread_;
};

}  // namespace mesh::cli::top
