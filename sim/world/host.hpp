// A simulated machine: what outlasts its member, and what the faults do to it.
#pragma once

#include <map>
#include <memory>
#include <set>
#include <vector>

#include "base/runtime.hpp"
#include "blob_disk/memory_blobs.hpp"
#include "disk/memory_disk.hpp"
#include "disk/memory_segments.hpp"
#include "schema/fleet.hpp"
#include "world/copy.hpp"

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
  /// Null where the disk keeps all values whole.
  std::shared_ptr<MemorySegments> segments;
  std::shared_ptr<MemoryBlobs> blobs;
  Clock clock;
  /// How many times longer than usual an item takes here.
  double slowness = 1;
  /// While set, its workers refuse to start, as for a folder that is not mounted.
  bool lacks_folder = false;

  std::map<InstanceId, std::shared_ptr<Copy>> copies;
  /// Commands' folders, which outlast the member.
  std::map<InstanceId, std::shared_ptr<View>> folders;
  /// The next program to do anything there crashes, or the next command exits.
  bool dooms_a_copy = false;
  Duration next_call_hangs{};

  /// The share of its CPUs that others than mesh always want, and how far a measurement may be off.
  double background = 0;
  double noise = 0;
  bool owner_present = false;
  msg::WhenBusy when_busy = msg::WhenBusy::ignore;
  std::uint64_t item_cpus = 0;
  /// The thousandths of each card, by UUID, that items and programs' workers have.
  std::map<std::string, std::uint64_t> item_cards;
  /// The cards on which somebody else computes.
  std::set<std::uint32_t> foreign_cards;
  /// The next GPU worker to start there finds its card broken.
  bool dooms_a_card = false;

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
  /// The whole host is paused, with its services' processes; and when that last ended, by its
  /// clock.
  bool suspended = false;
  Instant woke;

  /// The true time at which it last came back from a crash, a pause, a partition or a full disk.
  Instant harmed = Instant::min();
  bool cut_off = false;
  bool stopped_cleanly = true;

  MemberId id() const { return record.id; }
  bool has_process() const { return power == Power::running || power == Power::paused; }
  /// For one Store.
  std::unique_ptr<Disk> mount() const;
  /// The value that a row of its disk stands for.
  Result<Bytes> value_of(ByteView row) const;
  /// As shares of its CPUs, which may be above 1.
  double foreign_demand() const;
  double demand() const;
  /// Whether any such fault has been in force since then.
  bool harmed_since(Instant truth) const;
};

}  // namespace mesh::sim
