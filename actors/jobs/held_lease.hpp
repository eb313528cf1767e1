// A holder's side of a lease. Each of its items is waiting, assigned, securing, given or reported.
#pragma once

#include <optional>

#include "base/ranges.hpp"
#include "base/time.hpp"
#include "schema/leases.hpp"

namespace mesh {

struct HeldLease {
  /// A cut that has been asked for and is not complete.
  struct Cutting {
    std::uint32_t serial = 0;
    std::uint64_t count = 0;
    RangeSet stop;
    /// As in WorkerAbort.
    std::int32_t signal = 0;
    std::int64_t grace_ms = -1;
    bool workers_asked = false;
    bool tail_given = false;
    /// Ticks since it was asked for.
    std::uint32_t age = 0;

    MESH_STATE(serial, count, stop, signal, grace_ms, workers_asked, tail_given, age)
  };

  /// The fields that are not worked out from the rest.
  msg::LeaseState state;
  RangeSet waiting;
  /// In a worker's batch.
  RangeSet assigned;
  /// Finished, with a large output on its way to another member.
  RangeSet securing;
  RangeSet given;
  Duration busy{};

  std::optional<Cutting> cutting;
  /// Nothing more of it may start.
  bool recalled = false;
  /// The leader has forgotten it, and it stays only until its processes have gone.
  bool ended = false;
  /// Whether there is news of it for the leader.
  bool changed = true;

  std::uint64_t left() const { return waiting.count() + assigned.count() + securing.count(); }
  bool may_assign() const { return !waiting.empty() && (!cutting || cutting->tail_given); }

  void give(const RangeSet& items) {
    if (items.empty()) return;
    given.insert(items);
    waiting.erase(items);
    changed = true;
  }

  void unassign(const RangeSet& items) {
    assigned.erase(items);
    waiting.insert(items);
  }

  MESH_STATE(state, waiting, assigned, securing, given, busy, cutting, recalled, ended, changed)
};

}  // namespace mesh
