// Who has had how much of the fleet, and so whose turn it is.
#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "base/time.hpp"
#include "policy/quotas.hpp"

namespace mesh {

struct ShareSettings {
  /// The half-life of recent use: long beside a lease, and short beside anybody's patience.
  Duration recent_half_life = 10s;
  /// Use is booked no more often than this.
  Duration resolution = 10ms;
  /// Past use scales a weight by at most this, either way, so that nobody is ever shut out.
  double most_leverage = 4;
  /// How steeply it does so. A tenth too much is enough for the whole effect, which makes up for
  /// slots that cannot be divided.
  double steepness = 16;
};

constexpr ShareSettings share_settings;

/// The part of a value that is left after some time.
double decay(Duration passed, Duration half_life);

/// A user or a project within one queue. Amounts are in thousandths of a CPU.
struct Sharer {
  std::size_t queue = 0;
  std::string name;
  double weight = 1;
  /// What its past use makes of its weight.
  double leverage = 1;
  std::uint64_t jobs = 0;
  std::uint64_t held = 0;
  /// The mean of what it has held lately, and the decayed sum of that over seconds.
  double recent = 0;
  double past = 0;

  MESH_STATE(queue, name, weight, leverage, jobs, held, recent, past)
};

struct QueueUse {
  std::string name;
  std::int32_t priority = 0;
  bool fair = false;
  bool preempts = false;
  std::uint64_t held = 0;
  double recent = 0;

  MESH_STATE(name, priority, fair, preempts, held, recent)
};

/// The lowest goes first: by the queue's priority, then by its use, then by the sharer's.
struct Standing {
  std::int64_t negated_priority = 0;
  double queue_use = 0;
  double own_use = 0;

  friend auto operator<=>(const Standing&, const Standing&) = default;
};

class Shares {
 public:
  using Id = std::size_t;

  void set_policy(const msg::Policy& policy);
  /// Adds it if it is new.
  Id sharer_of(const msg::Policy& policy, const Tenant& tenant);

  /// Books what has been held since the last call.
  void advance(Instant now);
  void add_past(Id sharer, double cpu_s, double gpu_s);
  void add_job(Id sharer) { ++sharers_[sharer].jobs; }
  void remove_job(Id sharer) { --sharers_[sharer].jobs; }

  std::uint64_t cost_of(const Needs& needs) const;
  /// Changes what it holds from one amount to another.
  void hold(Id sharer, std::uint64_t from, std::uint64_t to);

  Standing standing(Id id) const {
    const Sharer& sharer = sharers_[id];
    const QueueUse& queue = queues_[sharer.queue];
    const double use = sharer.recent + static_cast<double>(sharer.held);
    return {-std::int64_t{queue.priority}, queue.recent + static_cast<double>(queue.held),
            queue.fair ? use / (sharer.weight * sharer.leverage) : 0};
  }

  /// Whether the order of the two depends on what they use.
  bool take_turns(Id one, Id other) const;
  /// How many more slots of this cost put a sharer behind a later one. At least 1.
  std::uint64_t slots_to_pass(Id sharer, Id later, std::uint64_t cost) const;

  const std::vector<Sharer>& sharers() const { return sharers_; }
  const QueueUse& queue_of(Id sharer) const { return queues_[sharers_[sharer].queue]; }
  const std::vector<QueueUse>& queues() const { return queues_; }

  MESH_STATE(queues_, sharers_, ids_, half_life_, gpu_cost_, booked_)

 private:
  std::size_t queue_named(const msg::Policy& policy, const std::string& name);
  void weigh();

  std::vector<QueueUse> queues_;
  std::vector<Sharer> sharers_;
  std::map<std::pair<std::size_t, std::string>, Id> ids_;
  Duration half_life_ = from_ms(msg::Policy{}.half_life_ms);
  double gpu_cost_ = msg::Policy{}.gpu_cost;
  Instant booked_;
};

}  // namespace mesh
