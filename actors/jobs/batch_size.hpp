// How many items a worker gets in one message.
#pragma once

#include <algorithm>
#include <cstdint>

#include "base/state.hpp"
#include "jobs/settings.hpp"

namespace mesh {

class BatchSize {
 public:
  std::uint64_t items() const { return std::max(items_, width_); }
  std::uint64_t width() const { return width_; }

  /// The worker is a card that runs so many items at once.
  void widen(std::uint64_t width) { width_ = width; }

  /// The items return payloads.
  void note_packs() { packed_ = true; }

  /// Whether a worker's wait for its next batch would be felt.
  bool worth_queueing() const { return short_items_ || width_ > 0; }

  void learn(std::uint64_t done, Duration took, std::size_t bytes) {
    if (done == 0) return;
    const Duration target = packed_ ? job_settings.packed_target : job_settings.batch_target;
    const double fill =
        std::max(to_seconds(took) / to_seconds(target),
                 static_cast<double>(bytes) / static_cast<double>(job_settings.batch_bytes));
    short_items_ = took / done < job_settings.batch_target;
    // A scrap at the end of a lease is mostly overhead, and says nothing against a full batch.
    if (fill < 1 && done < items_) return;
    const double fitting = static_cast<double>(done) / std::max(fill, 1 / fastest_growth);
    items_ = static_cast<std::uint64_t>(std::clamp(fitting, 1.0, 0x1p40));
  }

  MESH_STATE(items_, width_, short_items_, packed_)

 private:
  static constexpr double fastest_growth = 4;

  std::uint64_t items_ = 1;
  std::uint64_t width_ = 0;
  bool short_items_ = false;
  bool packed_ = false;
};

}  // namespace mesh
