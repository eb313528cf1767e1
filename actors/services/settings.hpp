// The tunable numbers of services.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include "base/time.hpp"

namespace mesh {

struct ServiceSettings {
  // Fencing.

  /// From when it is asked for. It outlasts a period between check-ins, the notice that a leader
  /// is lost, and an election.
  Duration permit = 8s;
  Duration checkin = 1s;
  /// A permit that adds less than this is not passed on. Each copy's news causes a check-in, and
  /// each would otherwise wake all the other copies.
  Duration least_renewal = 100ms;
  /// A leader's wait after its last grant: the permit, the second that a command has to end, and
  /// two clocks that are each 5% wrong.
  Duration fence = 10200ms;
  /// A member that has started again is lost for a moment, and may then report a stored view.
  Duration loss_lasts = 1s;
  /// A scheduler starts a moment after its leader, and mail that comes before it is dropped.
  Duration first_checkin_retry = 20ms;

  // Placement.

  Duration pass = 250ms;
  /// Each is judged on every member, so this bounds a pass.
  std::size_t placements_in_a_pass = 64;
  Duration orders_resend = 500ms;
  /// Before a member is asked again to take a copy of a checkpoint.
  Duration copy_retry = 5s;
  Duration ban = 5min;
  Duration performance_memory = 10min;
  /// A program that crashes this often within the window has failed on its member.
  std::size_t crash_limit = 3;
  Duration crash_window = 1min;
  /// A command that fails this soon after a move is moved back, unless so many members are banned.
  Duration trial = 1min;
  std::size_t trials = 3;

  // Rebalancing.

  Duration rebalance_period = 1s;
  /// In points of score, beyond the cost of the move.
  double least_gain = 0.25;
  double cost_per_gib = 0.05;
  double cost_of_restart = 0.25;
  Duration gain_lasts = 10s;
  /// Between any move of a service and its next one for gain.
  Duration cool_down = 1min;
  /// A member's smoothed load takes this long to show that a service has come or gone.
  Duration settling = 10s;
  Duration retry_after_put_back = 5s;
  /// At either end, so that a drain does not starve each of its moves.
  std::size_t moves_at_a_member = 4;

  // Moves.

  Duration no_progress = 30s;
  /// What a lost source has sent may still be on its way.
  Duration source_loss_wait = 1s;
  /// The service is stopped once a round is this small, or after this many rounds.
  std::uint64_t final_round_bytes = 256U << 10U;
  std::uint32_t max_rounds = 8;
  std::uint64_t chunk_window = 8;
  /// The source may get its orders a moment after the target.
  Duration first_ask_retry = 10ms;
  Duration longest_ask_retry = 500ms;
  Duration first_pull_retry = 2s;
  Duration longest_pull_retry = 8s;

  // One copy.

  Duration first_restart_wait = 100ms;
  Duration longest_restart_wait = 30s;
  /// A command that ends sooner than this, so many times in a row, is failing.
  Duration short_life = 10s;
  unsigned failing_after = 4;
  /// Beyond its grace period. A program that does not stop by then is taken to hang.
  Duration stop_patience = 60s;
  /// Before a blob is asked for again, or a view is stored again.
  Duration retry = 1s;
  /// How long a copy that has been dismissed still tells callers where to go.
  Duration linger = 2s;
  /// Members that are told to stop together have all said so within this.
  Duration parting_notice = 300ms;
  Duration parting_checkin = 50ms;
  /// How long a stopping member waits for a leader that does not answer.
  Duration parting_wait = 2s;
  std::size_t clean_sessions = 8;

  // Lockstep groups.

  /// Before a rank asks for a mail that its barrier lacks.
  Duration first_step_ask = 25ms;
  Duration longest_step_ask = 1s;
  /// A mail is not sent again while a link this slow could still be carrying it.
  std::int64_t slow_link_bytes_per_s = 1 << 20;
  /// A wait at a barrier that is worth showing.
  Duration long_barrier = 2s;
  /// Beyond the period, after a checkpoint that has not been committed.
  Duration first_uncommitted_wait = 5s;
  /// Another set is clearly better if a step would take this share less, and this much less.
  double least_step_gain = 0.25;
  Duration least_step_saving = 1ms;
  /// The cool-down doubles with each re-form for gain.
  Duration longest_cool_down = 1h;

  // Calls and channels.

  std::size_t calls_in_runner = 16;
  std::size_t waiting_calls = 1024;
  std::size_t waiting_call_bytes = 8U << 20U;
  /// Past this, the largest answers on record give way to a note that they were given.
  std::size_t recorded_answer_bytes = 2U << 20U;
  /// From one member to one service.
  std::size_t call_window = 256;
  std::size_t open_calls = 4096;
  std::size_t open_call_bytes = 32U << 20U;
  Duration switchboard_tick = 50ms;
  Duration first_call_retry = 100ms;
  Duration longest_call_retry = 1s;
  /// As for any other request, when nobody can say where the service is.
  Duration locate_patience = 10s;
  std::size_t channel_batch_bytes = 256U << 10U;
  Duration first_channel_retry = 250ms;
  Duration longest_channel_retry = 4s;
};

constexpr ServiceSettings service_settings;

/// `first`, doubled so many times, and at most `longest`.
constexpr Duration backed_off(Duration first, unsigned times, Duration longest) {
  return std::min(first * (std::int64_t{1} << std::min(times, 20U)), longest);
}

/// A session is its member's incarnation, and below that a count of starts.
constexpr unsigned session_start_bits = 24;

}  // namespace mesh
