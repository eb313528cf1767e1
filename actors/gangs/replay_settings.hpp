// The tunable numbers of programs' messages, their logs and their checkpoints.
#pragma once

#include <cstddef>
#include <cstdint>

#include "base/time.hpp"

namespace mesh {

struct ReplaySettings {
  std::uint64_t max_message_bytes = std::uint64_t{16} << 20U;
  /// What a rank lets all its peers together send ahead of its receives, and each one of them.
  std::uint64_t all_windows_bytes = std::uint64_t{8} << 20U;
  std::uint64_t min_window_bytes = std::uint64_t{16} << 10U;
  std::uint64_t max_window_bytes = std::uint64_t{1} << 20U;
  std::uint64_t max_packet_bytes = std::uint64_t{512} << 10U;
  /// Larger packets take the bulk connection, so that they hold up no heartbeat. Smaller ones do
  /// not, so that they wait behind no checkpoint.
  std::uint64_t max_control_packet_bytes = std::uint64_t{32} << 10U;

  std::uint64_t default_log_bytes = std::uint64_t{64} << 20U;
  /// Sends wait at twice the log's bound and this much more, which is for what they add while the
  /// receivers come to their safe points.
  std::uint64_t log_slack_bytes = std::uint64_t{32} << 20U;
  /// How far a process may send ahead of its actor.
  std::uint64_t send_room_bytes = std::uint64_t{4} << 20U;
  std::uint64_t traffic_piece_bytes = std::uint64_t{1} << 20U;

  /// Receipts that nobody waits for are sent at this pace. Waits are counted in these ticks and not
  /// on the clock, so that a member that was paused gives nobody up when it wakes.
  Duration tick = 50ms;
  /// Packets are sent again after the first of these, which doubles up to the second.
  std::uint32_t resend_ticks = 6;
  std::uint32_t max_resend_ticks = 40;
  std::uint32_t log_resend_ticks = 2;
  /// A logger that is silent for so long counts as lost. It must outlast `log_renewal`.
  std::uint32_t log_patience_ticks = 100;
  /// How often a rank looks whether it is stalled. A save that failed is tried again no sooner.
  Duration watch = 1s;

  /// Receives from any source since a rank's last checkpoint: with the first it asks for a safe
  /// point, and with the second, which must fit in a frame, it fails.
  std::uint64_t save_after_receives = std::uint64_t{1} << 20U;
  std::uint64_t max_receives = std::uint64_t{4} << 20U;
  std::uint64_t max_receives_at_once = std::uint64_t{16} << 10U;
  /// In all logs of one logger.
  std::uint64_t max_logged_receives = std::uint64_t{64} << 20U;
  /// Of all ranks in a coordinated checkpoint. They are part of the gang's record.
  std::uint64_t max_sealed_receives = std::uint64_t{64} << 10U;

  /// A gang's actor repeats which logs it wants. A logger that has not heard so for some sweeps
  /// drops them.
  Duration log_renewal = 2s;
  Duration log_sweep = 30s;
  std::uint32_t log_expiry_sweeps = 4;

  Duration default_period = 30s;
  /// How long the scheduler waits for a rank to come to a safe point, for its checkpoint, and for
  /// all to answer a seal. Then it turns to the next.
  Duration safe_point_patience = 1s;
  Duration save_patience = 60s;
  Duration seal_patience = 2s;
  /// Checkpoints that keep failing make an event so often.
  Duration failure_reminder = 10min;
};

constexpr ReplaySettings replay_settings;

}  // namespace mesh
