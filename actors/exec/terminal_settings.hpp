// The tunable numbers of items on a terminal.
#pragma once

#include <cstddef>

#include "base/time.hpp"

namespace mesh {

struct TerminalSettings {
  /// A client speaks this often, and a read waits this long for output.
  Duration beat = 1s;
  /// After this a request or its answer counts as lost.
  Duration silence = 3s;
  /// A silent client is lost, and so is a silent member. It outlasts a member's restart.
  Duration patience = 15s;
  /// For the last output of an item that was stopped. It is within the worker's `obedience`.
  Duration farewell = 1s;

  std::size_t max_message_bytes = std::size_t{64} << 10U;
  /// One message that may have to be sent again, and the next.
  std::size_t output_bytes = 2 * max_message_bytes;
  std::size_t input_bytes = max_message_bytes;

  /// On one member: requests on their way, and waiting jobs whose clients are watched.
  std::size_t max_requests = 4096;
  std::size_t max_waiting_jobs = 4096;
};

constexpr TerminalSettings terminal_settings;

}  // namespace mesh
