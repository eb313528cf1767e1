// The numbers that pace the assembly of images.
#pragma once

#include <cstddef>
#include <cstdint>

#include "base/time.hpp"

namespace mesh {

struct ImageSettings {
  /// In one member's memory. Further jobs take turns.
  std::size_t max_canvases = 4;
  /// How long a job keeps its canvas while another waits for one.
  Duration turn = 3s;
  /// Those that wait included. The leader tells of a further one again.
  std::size_t max_jobs = 1024;
  /// The leader tells of a job every second, and an election takes up to four.
  Duration silence = 10s;

  /// Fetched at once, and then added in one step of the easel.
  std::size_t blobs_at_once = 32;
  /// The picture's size is that of the lowest item with a tile, if that is known this soon after a
  /// higher one.
  Duration size_patience = 5s;
  /// A pass that has not caught up by then stops, so that the picture can show what it has.
  Duration longest_pass = 2s;
  /// Blobs that cannot be had for this long are worth the owner's knowing.
  Duration setback_patience = 30s;

  /// A picture, or a checkpoint, waits this many times as long as the last one took, within the
  /// bounds below. Each then costs about 2% of one core.
  int rest_factor = 50;
  Duration least_paint_rest = 1s;
  Duration most_paint_rest = 1min;
  Duration least_fold_rest = 15s;
  Duration most_fold_rest = 5min;
  /// Payloads are folded sooner when they pass both this and that many times the size of the sum.
  std::uint64_t fold_bytes = std::uint64_t{32} << 20U;
  std::uint64_t fold_sums = 4;
  /// After a checkpoint that could not be stored.
  Duration fold_retry = 5s;
};

constexpr ImageSettings image_settings;

}  // namespace mesh
