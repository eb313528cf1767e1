// Who has a connection, and who must give one up. Only a request with a token holds its place.
#pragma once

#include <sys/types.h>

#include <list>
#include <mutex>
#include <optional>
#include <string>

#include "base/descriptor.hpp"
#include "base/error.hpp"

namespace mesh::web {

class Seats {
 public:
  struct Seat {
    Descriptor socket;
    std::string peer;
    /// Whose request is being answered.
    std::optional<uid_t> user;
    bool streams = false;
    /// Its socket was shut down, and its thread is about to notice.
    bool evicted = false;
  };
  using Ticket = std::list<Seat>::iterator;

  /// Nothing if even the evicted have not left yet.
  std::optional<Ticket> admit(Descriptor socket);
  /// Keeps the seat for a request, within the limits on those.
  Result<> hold(Ticket seat, uid_t user, bool streams);
  /// After each answer.
  void release(Ticket seat);
  void leave(Ticket seat);

 private:
  void evict_one();

  std::mutex mutex_;
  /// Those who have waited longest for a request come first.
  std::list<Seat> seats_;
};

}  // namespace mesh::web
