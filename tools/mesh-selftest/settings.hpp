// How long the self-test waits, and what it asks of a host, and how much work it gives the card.
#pragma once

#include <cstdint>
#include <string_view>

#include "base/time.hpp"

namespace mesh::selftest {

struct Settings {
  /// For any one command or condition. A cold driver takes seconds for each process.
  Duration patience = 150s;
  Duration whole_run = 15min;
  /// For killed processes to go.
  Duration burial = 10s;
  /// The longest pause between two looks at a condition.
  Duration look = 50ms;
  std::size_t output_bytes = std::size_t{64} << 20U;

  /// Of each bare loop. Long enough that a lease's ramp and a report's delay are lost in it.
  Duration timing = 10s;
  Duration longest_timing = 60s;
  double target_ratio = 0.95;
  /// The mean difference between two pictures, in levels of 255. Rounding that differs sends a few
  /// paths another way, which changes single pixels much and the mean little.
  double picture_tolerance = 0.5;
};
constexpr Settings settings;

struct HostBounds {
  /// Below the first, the log soon cannot grow. Below the second, outputs and programs may not fit.
  std::uint64_t least_room_bytes = std::uint64_t{64} << 20U;
  std::uint64_t ample_room_bytes = std::uint64_t{1} << 30U;
  std::uint64_t least_inodes = 1000;

  std::size_t syncs = 15;
  /// A slow disk is given fewer syncs.
  Duration syncing = 1s;
  /// Every submit waits for one. A spinning disk takes less.
  Duration slow_sync = 50ms;
  /// A leader that cannot sync within an election's timeout does not stay one.
  Duration hopeless_sync = 2s;

  /// What a member needs to start and run one item; and what its clients and peers may take.
  std::uint64_t least_descriptors = 64;
  std::uint64_t ample_descriptors = 1024;

  /// A peer that is silent for as long is taken for lost.
  Duration dial = 3s;
  std::size_t dialled_peers = 32;
  /// File times and the clock may come from different hosts.
  Duration clock_slack = 5min;
  Duration trial_job = 60s;
};
constexpr HostBounds host_bounds;

struct Sizes {
  std::uint64_t collatz_items;
  std::string_view picture;
  std::uint64_t picture_items;
  std::uint64_t faulty_items;
  std::string_view view;
  /// Its tiles take long enough that carrying them is not what is timed.
  std::string_view timed_picture;
};
constexpr Sizes full_sizes{100'000, "width=384 height=192 tile=32 samples=16", 144, 100'000,
                           "256M",  "width=960 height=480 tile=32 samples=512"};
constexpr Sizes small_sizes{1000, "width=32 height=16 tile=8 samples=1", 16, 100,
                            "1M", "width=32 height=16 tile=8 samples=1"};

}  // namespace mesh::selftest
