// Counts connections, requests and streams.
#include "seats.hpp"

#include <sys/socket.h>

#include <algorithm>
#include <map>

#include "net/endpoint.hpp"
#include "settings.hpp"

namespace mesh::web {
namespace {

template <class Test>
std::size_t count(const std::list<Seats::Seat>& seats, Test test) {
  return static_cast<std::size_t>(std::count_if(seats.begin(), seats.end(), test));
}

}  // namespace

std::optional<Seats::Ticket> Seats::admit(Descriptor socket) {
  std::string peer = peer_host(socket.get());
  const std::lock_guard lock(mutex_);
  if (seats_.size() >= 2 * settings.max_connections) return std::nullopt;
  if (count(seats_, [](const Seat& one) { return !one.evicted; }) >= settings.max_connections) {
    evict_one();
  }
  return seats_.insert(seats_.end(), {.socket = std::move(socket), .peer = std::move(peer)});
}

/// The oldest of the host that has the most, so that one host's flood costs only that host.
void Seats::evict_one() {
  const auto is_loose = [](const Seat& one) { return !one.user && !one.evicted; };
  std::map<std::string_view, std::size_t> loose;
  for (const Seat& one : seats_) loose[one.peer] += is_loose(one) ? 1 : 0;
  Seat* chosen = nullptr;
  for (Seat& one : seats_) {
    if (is_loose(one) && (chosen == nullptr || loose[one.peer] > loose[chosen->peer]))
      chosen = &one;
  }
  if (chosen == nullptr) return;
  chosen->evicted = true;
  ::shutdown(chosen->socket.get(), SHUT_RDWR);
}

Result<> Seats::hold(Ticket seat, uid_t user, bool streams) {
  const std::lock_guard lock(mutex_);
  const auto streaming = [](const Seat& one) { return one.streams; };
  const auto own = [&](const Seat& one) { return one.user == user; };
  if (streams && (count(seats_, streaming) >= settings.max_streams ||
                  count(seats_, [&](const Seat& one) { return own(one) && one.streams; }) >=
                      settings.max_user_streams)) {
    return unavailable("there may be {} streams, and {} of one user; close a page",
                       settings.max_streams, settings.max_user_streams);
  }
  if (count(seats_, [](const Seat& one) { return one.user.has_value(); }) >=
          settings.max_requests ||
      count(seats_, own) >= settings.max_user_requests) {
    return unavailable("there may be {} requests at once, and {} of one user; try again",
                       settings.max_requests, settings.max_user_requests);
  }
  seat->user = user;
  seat->streams = streams;
  return {};
}

void Seats::release(Ticket seat) {
  const std::lock_guard lock(mutex_);
  seat->user.reset();
  seat->streams = false;
  seats_.splice(seats_.end(), seats_, seat);
}

void Seats::leave(Ticket seat) {
  const std::lock_guard lock(mutex_);
  seats_.erase(seat);
}

}  // namespace mesh::web
