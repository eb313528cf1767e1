// The tunable numbers of consensus.
#pragma once

#include <cstddef>
#include <cstdint>

#include "base/state.hpp"
#include "base/time.hpp"

namespace mesh {

/// A stretch of the log, which ends at whichever of its two limits comes first.
struct Amount {
  std::uint64_t entries = 0;
  std::uint64_t bytes = 0;

  bool reaches(const Amount& limit) const {
    return entries >= limit.entries || bytes >= limit.bytes;
  }

  MESH_STATE(entries, bytes)
};

struct ConsensusSettings {
  /// Rare enough that an idle fleet hardly wakes.
  Duration heartbeat = 500ms;
  /// A follower waits between one and two of these, and a leader two, without a word. It is long so
  /// that busy hosts hold no needless elections; a leader that is known to be lost costs no wait.
  Duration election = 2s;
  /// Between the turns of voters that campaign together: a few syncs and round trips.
  Duration stagger = 25ms;
  /// How soon a campaign is repeated just after a loss, when others may not know of it yet.
  Duration hurried_retry = 60ms;
  /// How long a new commit index waits for an append to carry it.
  Duration commit_notice = 5ms;
  /// A leader whose successor has not taken over by then carries on.
  Duration hand_over = 1s;

  /// Half a frame.
  std::uint64_t max_command_bytes = 8U << 20U;
  /// One append, which a heartbeat may have to wait behind.
  Amount append{256, 1U << 20U};
  /// Sent to one follower and not yet on its disk. It covers a checkpoint's stall at full speed.
  Amount window{1024, 4U << 20U};
  /// Past this a leader refuses commands.
  Amount uncommitted{8192, 32U << 20U};
  /// Applied in one step, between which the replica answers its mail.
  Amount apply_step{1024, 4U << 20U};
  /// With this much waiting for its own disk, a replica takes no more entries.
  Amount backlog{65536, 64U << 20U};
  /// Nor does it once its disk has finished no write for this long. A slow disk takes less.
  Duration disk_patience = 30s;

  /// Applied entries that a leader keeps in memory until they are sent to every follower.
  Amount memory_tail{1024, 4U << 20U};
  /// Applied entries on disk: always, for a replica that is away, and for one that is catching up.
  Amount disk_tail{512, 2U << 20U};
  Amount disk_tail_for_absent{65536, 128U << 20U};
  Amount disk_tail_for_lagging{524288, 1U << 30U};
  /// The least that is worth dropping from the log, and the most that one write drops.
  Amount min_compaction{256, 1U << 20U};
  Amount max_compaction{8192, 16U << 20U};

  /// One read of the store: a page when loading, a chunk of a snapshot.
  std::uint64_t page_bytes = 512U << 10U;
  /// Chunks that are sent and not yet with the follower's disk.
  std::uint64_t snapshot_window = 4;
  /// Without progress a chunk is sent again, and in the end the snapshot is given up.
  Duration snapshot_resend = 2s;
  Duration snapshot_patience = 30s;
  /// How soon loading goes on after the store put it off.
  Duration load_retry = 250ms;
  /// When a command needs rows from disk, those of so many after it are read with them.
  std::uint64_t recall_ahead = 64;
  /// A page of what is read in the background after a start, which is about a millisecond's work,
  /// and the pause that leaves the store and the replica to others.
  std::uint64_t fill_bytes = 32U << 10U;
  Duration fill_pause = 250us;

  /// Reads that wait for a quorum, and apart from them mail that waits for rows to load.
  Amount waiting{4096, 32U << 20U};

  /// Enough to grow by one step, or to replace every voter that five can lose.
  std::size_t standbys = 2;
  /// A seat's holder that is lost or busy for this long is replaced. A reboot takes less.
  Duration replace_after = 5min;
  /// A new leader's list of members may lag, so one must be missing from it for this long.
  Duration removal_grace = 5s;

  MESH_STATE(heartbeat, election, stagger, hurried_retry, commit_notice, hand_over,
             max_command_bytes, append, window, uncommitted, apply_step, backlog, disk_patience,
             memory_tail, disk_tail, disk_tail_for_absent, disk_tail_for_lagging, min_compaction,
             max_compaction, page_bytes, snapshot_window, snapshot_resend, snapshot_patience,
             load_retry, recall_ahead, fill_bytes, fill_pause, waiting, standbys, replace_after,
             removal_grace)
};

}  // namespace mesh
