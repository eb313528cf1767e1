// Smoothing, and the thresholds of `busy`.
#include "fleet/cpu_meter.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "fleet/load_settings.hpp"

namespace mesh {
namespace {

/// The CPUs' own ticks are the clock, so a sample that comes late is as good as any.
double in_cores(std::int64_t ticks, const CpuTimes& before, const CpuTimes& after) {
  return static_cast<double>(ticks) * static_cast<double>(after.cpus.size()) /
         static_cast<double>(after.total - before.total);
}

}  // namespace

void CpuMeter::Smoothed::add(Instant now, double share) {
  const double kept = std::exp(-to_seconds(now - at) / to_seconds(load_settings.smoothing));
  value = value ? *value * kept + share * (1 - kept) : share;
  at = now;
}

void CpuMeter::sample(Instant now, const CpuTimes& times) {
  if (last_loud_ && now - *last_loud_ >= load_settings.quiet_period) last_loud_.reset();
  const auto before = std::exchange(last_, times);
  if (!before || before->cpus != times.cpus || before->total >= times.total) {
    last_walk_.reset();
    return;
  }
  const auto idle = static_cast<double>(times.idle - before->idle);
  use_.add(now, std::clamp(1 - idle / static_cast<double>(times.total - before->total), 0.0, 1.0));
  if (!walk_) return;
  const double work = in_cores(times.work - before->work, *before, times);
  if (work < load_settings.near_idle_cores) {
    last_walk_.reset();
    note_foreign(now, work, times.cpus.size(), false);
  } else {
    attribute(now, times);
  }
}

void CpuMeter::attribute(Instant now, const CpuTimes& times) {
  auto processes = walk_();
  if (!processes) return;
  const auto before = std::exchange(last_walk_, HostTimes{times, std::move(*processes)});
  if (!before) return;
  const WorkDone work = work_between(*before, *last_walk_, self_);
  const double foreign = in_cores(work.foreign, before->cpus, times);
  const double error = load_settings.own_work_error * in_cores(work.own, before->cpus, times);
  note_foreign(now, foreign, times.cpus.size(), foreign >= load_settings.loud_cores + error);
}

void CpuMeter::note_foreign(Instant now, double cores, std::size_t cpus, bool loud) {
  // Errors of both signs go in, and cancel.
  foreign_.add(now, std::clamp(cores / static_cast<double>(cpus), -0.1, 1.0));
  loud_.push_back(loud);
  if (loud_.size() > load_settings.window) loud_.pop_front();
  const std::size_t needed = busy() ? load_settings.loud_to_go_on : load_settings.loud_to_begin;
  if (loud && std::cmp_greater_equal(std::count(loud_.begin(), loud_.end(), true), needed)) {
    last_loud_ = now;
  }
}

std::optional<double> CpuMeter::foreign() const {
  if (!foreign_.value || !use_.value) return std::nullopt;
  return std::clamp(*foreign_.value, 0.0, *use_.value);
}

}  // namespace mesh
