// A simulated machine: what outlasts its member, and what the faults do to it.
#pragma once

#include <memory>
#include <vector>

#include "base/runtime.hpp"
#include "blob_disk/memory_blobs.hpp"
#include "disk/memory_disk.hpp"
#include "schema/fleet.hpp"

namespace mesh::sim {

enum class Power : std::uint8_t {
  running,
  /// As under SIGSTOP.
  paused,
  /// The member is gone and the host refuses connections.
  killed,
  /// The host answers nothing.
  off
};

/// A host's clocks, against the true time.
class Clock {
 public:
  Instant monotonic(Instant truth) const {
    return read_at_change_ + from_seconds(to_seconds(truth - changed_) * rate_);
  }
  /// The true time that passes while this clock counts at least `delay`.
  Duration true_length(Duration delay) const {
    return rate_ == 1 ? delay + 2ns : from_seconds(to_seconds(delay) / rate_) + 2ns;
  }
  void set_rate(double rate, Instant truth) {
    read_at_change_ = monotonic(truth);
    changed_ = truth;
    rate_ = rate;
  }

  std::int64_t wall_offset_ms = 0;

 private:
  Instant changed_;
  Instant read_at_change_{1h};
  double rate_ = 1;
};

struct Host {
  msg::MemberRecord record;
  /// The members that it was told of when it joined.
  std::vector<msg::MemberRecord> known;
  std::shared_ptr<MemoryDisk> disk;
  std::shared_ptr<MemoryBlobs> blobs;
  Clock clock;
  /// How many times longer than usual an item takes here.
  double slowness = 1;
  /// While set, its workers refuse to start, as for a folder that is not mounted.
  bool lacks_folder = false;

  /// Its removal has been asked for; and has been answered, so that it never starts again.
  bool removed = false;
  bool expelled = false;
  /// Once it has stopped, it starts again at once.
  bool restarts = false;

  Power power = Power::off;
  std::shared_ptr<Site> site;
  Taps taps;
  /// Its executor alone is paused, while its heartbeats go on.
  bool stalled = false;
  /// What reached its actors while they were paused.
  std::vector<Envelope> frozen_mail;

  MemberId id() const { return record.id; }
  bool has_process() const { return power == Power::running || power == Power::paused; }
};

}  // namespace mesh::sim
