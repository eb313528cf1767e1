// What the leader knows of a gang beyond its job. Each rank that is lent has a loan of its own,
// its seat.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "jobs/open_job.hpp"

namespace mesh {

struct PlacingSettings {
  /// How long a gang that lacks ranks keeps its other seats, when those hold nothing that would be
  /// lost with them. It lets a member start again, and short items end.
  Duration brief_patience = 5s;
  /// The same for a program whose other ranks live on.
  Duration long_patience = 10min;
  /// Round trips below this count as equally short, as do those within each further factor of four.
  std::uint64_t near_us = 2000;
  /// Of a member that has measured none.
  std::uint64_t unknown_trip_us = 1000;
  /// A set of members is grown from each of so many, or from fewer once so many pairs of members
  /// have been compared.
  std::size_t anchors = 16;
  std::uint64_t comparisons = 100'000;
};

constexpr PlacingSettings placing_settings;

struct OpenGang {
  /// Only the rank that is lost or evicted starts again.
  bool replays = false;
  /// It has been lent, and has not been made to give all its seats back since.
  bool seated = false;
  /// All its ranks have been running at once since then.
  bool begun = false;
  /// All its seats have been asked back, and it is lent nothing until they have come.
  bool disbanding = false;
  /// A rank has been preempted, so the gang does not go ahead of other jobs for that rank.
  bool yields = false;
  std::optional<Instant> lacking_since;
  /// A seat on a draining member, to be given up once there is room elsewhere.
  LeaseId to_move = LeaseId::none;

  /// What the last pass over the whole fleet chose to keep for it, and when that was.
  std::vector<Lane> kept;
  bool keeps_cpus = false;
  Instant gap_until;
  std::optional<Instant> planned;

  /// Whether it has lacked ranks for so long.
  bool has_lacked(Duration time, Instant now) const {
    return lacking_since && now - *lacking_since >= time;
  }

  MESH_STATE(replays, seated, begun, disbanding, yields, lacking_since, to_move, kept, keeps_cpus,
             gap_until, planned)
};

/// Where a gang's ranks are, but for those in its backlog.
struct Muster {
  std::uint64_t staying = 0;
  std::uint64_t running = 0;
  /// Their seats have been asked back.
  std::uint64_t leaving = 0;
  /// Their seats are gone, and they are about to be in the backlog.
  std::uint64_t returning = 0;
};

}  // namespace mesh
