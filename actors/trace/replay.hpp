// Feeds recorded steps to new actors, and checks that they do what the recorded ones did.
#pragma once

#include <map>
#include <memory>

#include "base/runtime.hpp"
#include "trace/segment.hpp"

namespace mesh {

/// Takes the segments of one member, in order. A difference is an error with Fault::failed, whose
/// message has several lines.
class Replay {
 public:
  struct Counts {
    std::uint64_t checked = 0;
    std::uint64_t effects = 0;
    /// Steps of actors that face the outside world.
    std::uint64_t outside = 0;
  };

  explicit Replay(ActorFactory make) : make_(std::move(make)) {}

  /// Stops before the step with the number `until`, and returns it; null if it is not there.
  Result<const msg::TraceStep*> play(const Segment& segment, std::uint64_t until = 0);
  /// Runs the step at which `play` stopped.
  Result<> take(const msg::TraceStep& step);

  /// Null for one that has taken no step yet, or cannot be replayed.
  Actor* find(const Address& address) const;
  std::vector<Address> addresses() const;
  const Counts& counts() const { return counts_; }

 private:
  struct Replayed {
    std::unique_ptr<Actor> actor;
    std::uint64_t last_step = 0;
  };

  Result<> take(const msg::TraceState& state);

  ActorFactory make_;
  /// By addresses that name no member.
  std::map<Address, Replayed> actors_;
  Counts counts_;
};

}  // namespace mesh
