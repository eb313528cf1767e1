// How a simulated service behaves. It travels as the service's `setup`.
#pragma once

#include <cstdint>
#include <string>

namespace mesh::sim {

struct Conduct {
  /// Of a fresh view.
  std::uint64_t pages = 4;
  std::uint64_t pages_in_a_chunk = 1;
  /// Between a program's steps, or a command's writes. With 0 it makes none.
  std::uint64_t period_ms = 0;
  /// Steps in each period, while there is room. Each sends one message on every output.
  std::uint64_t burst = 1;
  /// The usual length of a call or a step.
  std::uint64_t work_us = 100;
  /// The longest that it takes to load, to restore, and as a command to start or stop.
  std::uint64_t delay_ms = 5;
  /// How much of one CPU it keeps busy.
  std::uint64_t cpu_percent = 0;
  /// The member on which it can never run, or 0.
  std::uint64_t unsupported_on = 0;

  std::string to_setup() const;
  static Conduct from_setup(const std::string& setup);
};

}  // namespace mesh::sim
