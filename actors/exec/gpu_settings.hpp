// The tunable numbers of GPU workers.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>

#include "base/time.hpp"

namespace mesh {

struct GpuSettings {
  /// The folder for compiled source.
  std::string cache;

  /// One for each of the process's lanes, and one that waits there for the first that is free.
  std::size_t launches_ahead = 4;
  /// A quarter of a batch, so that some of the two that a worker holds can still be taken back.
  Duration launch_target = 12ms;
  /// Each launch with payloads makes a blob, so those are as long as a batch.
  Duration payload_launch_target = 60ms;

  /// For a launch of a job without --item-timeout.
  Duration default_timeout = 60s;
  /// A launch of several items gets at least this, whatever --item-timeout says. While a hang is
  /// being searched for, it gets only this or twenty times what it should take.
  Duration least_timeout = 2s;
  /// How long an aborted launch may take to end by itself, which saves its process.
  Duration abort_courtesy = 250ms;
  /// For the driver to start and the probe to run, and then for the compilers.
  Duration opening_timeout = 60s;
  Duration loading_timeout = 10min;

  /// A card is given up after this many failures with no item to blame, within this time.
  std::size_t max_strikes = 3;
  Duration strike_memory = 10min;
};

/// The files that a launch writes its payloads to are numbered from 0.
inline std::string launch_pack_path(const std::string& prefix, std::uint64_t serial,
                                    std::size_t pack) {
  return prefix + "-" + std::to_string(serial) + "-" + std::to_string(pack) + ".pack";
}

}  // namespace mesh
