// The shell's tunable numbers.
#pragma once

#include <cstddef>

#include "base/time.hpp"

namespace mesh {

struct ShellSettings {
  /// How long an actor has to reach a question. Less than the desk waits for a silent member.
  Duration patience = 2s;
  /// Questions that wait for other actors.
  std::size_t max_questions = 64;

  std::size_t max_tails = 8;
  /// A client asks ten times a second, so one that is silent for this long has gone.
  Duration tail_lapse = 5s;
  /// What one tail keeps between two requests; later messages are dropped and counted.
  std::size_t max_tail_messages = 4096;
  std::size_t max_tail_bytes = std::size_t{8} << 20U;
  /// One answer, which shares the control connection with heartbeats.
  std::size_t tail_page_messages = 512;
  std::size_t tail_page_bytes = std::size_t{256} << 10U;
};

}  // namespace mesh
