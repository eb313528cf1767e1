// The tunable numbers of a gang's output, input and signals.
#pragma once

#include <cstddef>
#include <cstdint>

#include "base/time.hpp"

namespace mesh {

struct StreamSettings {
  /// A longer line is cut, so another rank's lines may come between its parts.
  std::size_t max_line_bytes = 1U << 20U;
  /// What a process may print beyond what is committed. Its worker begins with the same.
  std::uint64_t room_bytes = 256U << 10U;
  /// Of each stream in one message, unless one line is longer.
  std::size_t message_bytes = 256U << 10U;
  /// Mail may be lost.
  Duration resend = 500ms;

  /// What a gang's actor puts into one command, and holds for the next ones.
  std::size_t command_bytes = 1U << 20U;
  std::size_t waiting_bytes = 16U << 20U;
  /// A trickle costs one commit in each gap, after a burst that spares a short job any wait. A
  /// command of `prompt_bytes` is worth its commit at any time.
  Duration commit_gap = 10ms;
  int commit_burst = 16;
  std::size_t prompt_bytes = 64U << 10U;

  /// Of each gang. A row counts for more than its bytes, which bounds their number too.
  std::uint64_t kept_bytes = 64U << 20U;
  std::uint64_t row_overhead_bytes = 128;
  std::uint64_t piece_overhead_bytes = 64;
  /// With this much unread by the follower, ranks get no more room.
  std::uint64_t unread_bytes = 4U << 20U;
  /// More than a rank can add from then on. It bounds the rows even if one ignores its room.
  std::uint64_t overshoot_bytes = 16U << 20U;
  std::uint64_t page_bytes = 512U << 10U;
  Duration max_wait = 1s;
  std::size_t max_waiting_questions = 4096;
  /// Each may bring a page into memory.
  std::size_t max_readings = 64;

  /// A follower says at this period that it is there, and is given up after this much silence.
  Duration beat = 2s;
  Duration patience = 10s;

  /// In one request, and between rank 0's actor and its pipe before it takes the next.
  std::size_t input_bytes = 128U << 10U;
  /// A follower keeps this much of its input, for a later launch to read again.
  std::size_t kept_input_bytes = 16U << 20U;
  /// The latest signals, which are repeated until every rank has had them.
  std::size_t max_signals = 64;
};

constexpr StreamSettings stream_settings;

}  // namespace mesh
