// The soak's ended jobs: some hundreds that are kept and read again, and those that must go.
#pragma once

#include <cstdint>
#include <deque>
#include <random>
#include <span>
#include <string>

#include "trial.hpp"

namespace mesh::bench {

/// Each check throws if it fails.
class SoakHistory {
 public:
  /// `scrambled` has the results of scramble.so from item 1 on.
  SoakHistory(Fleet& fleet, std::span<const std::int64_t> scrambled);

  void submit_kept();
  /// Checks the newest kept jobs and a few others, and forgets as many as were submitted.
  void check_round(std::mt19937& random);

  /// Each of these jobs has ended, and must be gone soon after its --forget-after.
  void expect_forgotten(const Words& ids, Duration forget_after);
  int forgotten() const { return forgotten_; }

 private:
  struct KeptJob {
    std::string id;
    std::uint64_t serial = 0;
  };

  struct DoomedJob {
    std::string id;
    Instant gone_by;
  };

  void submit_one();
  void check(const KeptJob& job);
  void check_list();

  Fleet& fleet_;
  std::span<const std::int64_t> scrambled_;
  std::uint64_t last_serial_ = 0;
  std::deque<KeptJob> kept_;
  std::deque<DoomedJob> doomed_;
  int forgotten_ = 0;
};

}  // namespace mesh::bench
