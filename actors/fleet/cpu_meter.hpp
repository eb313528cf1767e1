// Turns samples of CPU time into smoothed shares, and decides whether the owner wants the host.
#pragma once

#include <deque>
#include <functional>
#include <optional>

#include "base/time.hpp"
#include "fleet/foreign_work.hpp"

namespace mesh {

class CpuMeter {
 public:
  /// Reads every process, which is slow. It may decline, and is then asked at the next sample.
  using Walk = std::function<std::optional<Processes>()>;

  /// `self` is this member's process. With no `walk` it never asks whose the work is.
  CpuMeter(std::int64_t self, Walk walk) : self_(self), walk_(std::move(walk)) {}

  void sample(Instant now, const CpuTimes& times);

  /// Shares of the member's CPUs, from 0 to 1.
  std::optional<double> use() const { return use_.value; }
  std::optional<double> foreign() const;
  bool busy() const { return last_loud_.has_value(); }

 private:
  struct Smoothed {
    std::optional<double> value;
    Instant at;

    void add(Instant now, double share);
  };

  void attribute(Instant now, const CpuTimes& times);
  void note_foreign(Instant now, double cores, std::size_t cpus, bool loud);

  std::int64_t self_;
  Walk walk_;
  std::optional<CpuTimes> last_;
  std::optional<HostTimes> last_walk_;
  Smoothed use_;
  Smoothed foreign_;
  /// The latest samples, oldest first.
  std::deque<bool> loud_;
  /// Set while it is busy.
  std::optional<Instant> last_loud_;
};

}  // namespace mesh
