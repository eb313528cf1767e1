// The bounds and the defaults of `mesh up --hosts` and `mesh down --hosts`.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

#include "base/time.hpp"

namespace mesh::cli::hosts {

struct HostSettings {
  /// Half of the members that a fleet admits in its life.
  static constexpr std::size_t most_hosts = 1024;
  static constexpr std::size_t line_bytes = 4096;
  /// Room for the longest lines of the most hosts, also in UTF-16.
  static constexpr std::size_t file_bytes = std::size_t{16} << 20U;
  static constexpr std::size_t bundle_bytes = std::size_t{512} << 20U;
  /// Room for `mesh members --json` of the largest fleet.
  static constexpr std::size_t answer_bytes = std::size_t{64} << 20U;

  /// Below the ten unauthenticated connections at which a jump host's sshd starts to refuse.
  static constexpr std::int64_t usual_parallel = 8;
  static constexpr std::int64_t most_parallel = 128;
  /// For one ssh session: enough to copy a bundle over a slow line, or to stop running items.
  static constexpr Duration usual_timeout = 2min;
  static constexpr Duration longest_timeout = 1h;
  static constexpr Duration connect_timeout = 15s;
  /// For an election and a few changes of voters.
  static constexpr Duration settling = 30s;
  static constexpr Duration settling_pause = 200ms;
  static constexpr Duration packing = 5min;

  static constexpr std::string_view listen = "0.0.0.0:7421";
};

}  // namespace mesh::cli::hosts
