// The tunable numbers of files on their way to workers.
#pragma once

#include <cstddef>
#include <cstdint>

#include "base/time.hpp"

namespace mesh {

struct FileSettings {
  /// How often a courier that has anything in hand looks at its clocks. Silence is counted in
  /// beats, so a member that was itself paused gives nobody up.
  Duration beat = 1s;

  // Receiving.

  /// One TLS write.
  std::uint64_t chunk_bytes = std::uint64_t{256} << 10U;
  /// Chunks of one parcel that are asked for and not yet written.
  std::uint64_t window = 4;
  /// Parcels that a member pulls from one origin at once. More would only share its network.
  std::size_t pulls_per_origin = 4;
  /// Beats without a chunk before it is asked for again. It doubles, since on a slow link the
  /// chunk may only be waiting.
  unsigned repeat_beats = 2;
  /// Beats without any sign of an origin, and without a chunk from one that answers.
  unsigned silent_beats = 6;
  unsigned stall_beats = 300;

  // Serving.

  /// How long a spec is used before it is read again, and how long its reading may take.
  unsigned spec_beats = 15;
  std::size_t max_served_jobs = 64;
  /// Of one job, while its spec is read. Others are repeated by their senders.
  std::size_t max_held_pulls = 1024;
  /// Parcels whose list of files is kept between chunks, and for how long. One that was dropped is
  /// listed again.
  std::size_t max_listed_parcels = 256;
  Duration listing_life = 1min;

  // Serving other users, each through a deputy.

  std::size_t max_deputies = 32;
  /// Reads that wait for one deputy. Others are repeated by their senders.
  std::size_t max_deputy_reads = 128;
  /// How long the parcel disk waits for a deputy that was idle, and how often it looks after that.
  Duration deputy_courtesy = 20ms;
  Duration deputy_look = 2ms;
  /// A deputy that owes an answer for this long is ended.
  Duration deputy_silence = 5min;

  // Unpacked copies of a job's files.

  /// While no worker uses one: how often to ask whether its job has ended, and when to stop.
  unsigned job_check_beats = 5;
  unsigned unused_beats = 600;
  std::size_t max_unused_copies = 16;

  // The inputs of open jobs.

  /// Of the parts that are kept for other workers, and how long one that none wants stays.
  std::uint64_t shelf_bytes = std::uint64_t{16} << 20U;
  unsigned unused_part_beats = 30;
  /// The desk answers within 10 s, unless it is restarted.
  unsigned part_reading_beats = 12;
  /// How long a worker waits for a leader before it gives its items back.
  unsigned part_patience_beats = 60;
};

constexpr FileSettings file_settings;

}  // namespace mesh
