// What jobs have used on a member and it has not yet reported, and when that is worth a commit.
#pragma once

#include <map>
#include <optional>
#include <vector>

#include "base/ids.hpp"
#include "base/state.hpp"
#include "base/time.hpp"
#include "schema/leases.hpp"

namespace mesh {

struct TallySettings {
  /// Use travels with results. While a job has none, it gets a report of its own this often.
  Duration period = 5s;
  /// Or this long after the last use. That is longer than the executor's tick, which adds some.
  Duration after_last = 600ms;
  /// Less than this, such as what follows a short job's last result, waits for the next report.
  std::uint64_t trifle_us = 20'000;
  /// With this many jobs waiting, even trifles are reported.
  std::size_t most_jobs = 256;
};

constexpr TallySettings tally_settings;

/// Stops at the largest number.
constexpr std::uint64_t capped_sum(std::uint64_t left, std::uint64_t right) {
  return left + right < left ? UINT64_MAX : left + right;
}

/// Both, as the use of the second one's job.
msg::JobUse combined(const msg::JobUse& earlier, const msg::JobUse& later);

class UseTally {
 public:
  void add(const msg::JobUse& use, Instant now);
  std::optional<Instant> due() const;
  std::vector<msg::JobUse> take();

  MESH_STATE(uses_, first_, last_)

 private:
  std::map<JobId, msg::JobUse> uses_;
  /// When it became worth a report.
  std::optional<Instant> first_;
  Instant last_;
};

}  // namespace mesh
