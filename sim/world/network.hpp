// The simulated network, which keeps the link's promises and no more: mail arrives in order and at
// most once, and what is on its way when a connection breaks may be lost.
#pragma once

#include <array>
#include <deque>
#include <map>
#include <set>

#include "world/host.hpp"
#include "world/timeline.hpp"

namespace mesh::sim {

class Network {
 public:
  Network(Timeline& timeline, std::map<MemberId, Host>& hosts, std::uint64_t seed)
      : timeline_(timeline), hosts_(hosts), random_(seed) {}

  void send(MemberId from, Envelope envelope);
  /// Hears of mail that a link would drop, because a member invited as a worker may not send it.
  std::function<void(const Envelope&)> on_forbidden;

  void set_delay(Duration low, Duration high) { delay_ = {low, high}; }
  /// Nothing gets from one to the other, until `heal`. The other way stays open.
  void block(MemberId from, MemberId to);
  void heal();
  /// Breaks the connection between two members, which dial again at once.
  void reset(MemberId one, MemberId other);
  /// Call it after the host's power has changed.
  void member_gone(MemberId member);

 private:
  using Pair = std::pair<MemberId, MemberId>;

  struct Parcel {
    Instant arrival;
    Envelope envelope;
  };

  struct Connection {
    bool open = false;
    /// One end has gone without the other noticing.
    bool half_dead = false;
    std::set<MemberId> dialling;
    /// Control and bulk, in each direction.
    std::array<std::deque<Parcel>, 4> pipes;
  };

  static Pair pair_of(MemberId one, MemberId other) { return std::minmax(one, other); }
  Duration delay() { return random_.between(delay_.first, delay_.second); }
  bool reachable(MemberId one, MemberId other) const;
  void dial(MemberId from, MemberId to, Duration wait);
  void answer_dial(MemberId from, MemberId to);
  void pump(const Pair& pair);
  void tell_roster(MemberId member, const Payload& news);

  Timeline& timeline_;
  std::map<MemberId, Host>& hosts_;
  Random random_;
  std::pair<Duration, Duration> delay_{50us, 300us};
  std::set<Pair> blocked_;
  std::map<Pair, Connection> connections_;
};

}  // namespace mesh::sim
