// Adds up a family's time and memory: cheaply at first, and exactly only when that could matter.
#include "exec/use_watch.hpp"

#include <sys/resource.h>

#include <algorithm>
#include <ctime>

#include "exec/memory_groups.hpp"

namespace mesh {
namespace {

/// Shares are added up again for the peak once the footprints have grown by one part in this many.
constexpr std::uint64_t peak_precision = 16;

void raise_to(std::atomic<std::uint64_t>& total, std::uint64_t value) {
  std::uint64_t seen = total;
  while (seen < value && !total.compare_exchange_weak(seen, value)) {
  }
}

/// Returns the CPU time, and notes the peak.
std::uint64_t take_usage(int who, SharedUse& shared) {
  rusage usage{};
  ::getrusage(who, &usage);
  raise_to(shared.peak_rss_bytes, static_cast<std::uint64_t>(usage.ru_maxrss) * 1024);
  return static_cast<std::uint64_t>((usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) * 1'000'000 +
                                    usage.ru_utime.tv_usec + usage.ru_stime.tv_usec);
}

Duration own_cpu_time() {
  timespec time{};
  ::clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
  return time.tv_sec * 1s + time.tv_nsec * 1ns;
}

Duration time_to_fill(std::uint64_t bytes) {
  return std::clamp(from_seconds(static_cast<double>(bytes) / watch_settings.growth_bytes_per_s),
                    watch_settings.shortest_period, watch_settings.longest_period);
}

}  // namespace

void publish_use(SharedUse& shared, bool itself) {
  raise_to(shared.cpu_us,
           take_usage(RUSAGE_CHILDREN, shared) + (itself ? take_usage(RUSAGE_SELF, shared) : 0));
}

UseWatch::UseWatch(SharedUse& shared, pid_t eldest, Purpose purpose, Instant now)
    : shared_(shared), limit_bytes_(shared.limit_bytes), family_(eldest) {
  if (limit_bytes_ > 0) next_check_ = now + time_to_fill(limit_bytes_);
  if (purpose == Purpose::limit_and_accounts) next_measure_ = now + watch_settings.measure_period;
}

int UseWatch::timeout_ms(Instant now, int otherwise_ms) const {
  if (due() == Instant::max()) return otherwise_ms;
  const auto own = static_cast<int>(std::min(to_ms(due() - now) + 1, to_ms(1h)));
  return otherwise_ms < 0 ? own : std::min(own, otherwise_ms);
}

bool UseWatch::advance(Instant now) {
  if (now >= next_measure_) {
    measure();
    next_measure_ = now + watch_settings.measure_period;
  }
  if (now < next_check_ || !check(now)) return false;
  exceeded_ = true;
  next_check_ = Instant::max();
  measure();
  return true;
}

bool UseWatch::conclude() {
  next_check_ = next_measure_ = Instant::max();
  exceeded_ = cgroup_ran_out() || exceeded_;
  return exceeded_;
}

void UseWatch::measure() {
  std::uint64_t cpu_us = take_usage(RUSAGE_CHILDREN, shared_);
  std::uint64_t held_bytes = 0;
  const std::vector<Relative>& relatives = family_.look();
  for (const Relative& one : relatives) {
    const Footprint footprint = footprint_of(one.id);
    cpu_us += one.cpu_us;
    held_bytes += footprint.held_bytes;
    raise_to(shared_.peak_rss_bytes, footprint.peak_rss_bytes);
  }
  raise_to(shared_.cpu_us, cpu_us);
  const std::uint64_t known = std::max(measured_bytes_, shared_.peak_rss_bytes.load());
  if (held_bytes <= known + known / peak_precision) return;
  measured_bytes_ = held_bytes;
  std::uint64_t shares = 0;
  for (const Relative& one : relatives) shares += share_of(one).value_or(0);
  raise_to(shared_.peak_rss_bytes, shares);
}

bool UseWatch::check(Instant now) {
  next_check_ = now + watch_settings.events_period;
  if (cgroup_ran_out()) return true;
  if (shared_.kernel_enforces) return false;
  const Duration before = own_cpu_time();
  std::uint64_t held_bytes = 0;
  if (holds_too_much(held_bytes)) return true;
  next_check_ = now + std::max(time_to_fill(limit_bytes_ - std::min(limit_bytes_, held_bytes)),
                               (own_cpu_time() - before) * watch_settings.rest_per_work);
  return false;
}

bool UseWatch::cgroup_ran_out() {
  const auto& path = shared_.events_path;
  if (path.front() == '\0') return false;
  const std::uint64_t count = ooms_in({path.begin(), std::find(path.begin(), path.end(), '\0')});
  if (count <= shared_.ooms_handled) return false;
  shared_.ooms_handled = count;
  return true;
}

/// Processes are read one after another, and a fork or an exit in between shifts their shares. So a
/// sum counts only if the lesser of each one's shares at two looks in a row still makes it.
bool UseWatch::holds_too_much(std::uint64_t& held_bytes) {
  const std::vector<Relative>& relatives = family_.look();
  const std::map<pid_t, std::uint64_t> before = std::exchange(suspects_, {});
  for (const Relative& one : relatives) held_bytes += footprint_of(one.id).held_bytes;
  if (held_bytes <= limit_bytes_) return false;
  held_bytes = 0;
  std::uint64_t lasting_bytes = 0;
  for (const Relative& one : relatives) {
    const std::optional<std::uint64_t> share = share_of(one);
    if ((share ? *share : footprint_of(one.id).held_bytes) > limit_bytes_) return true;
    held_bytes += suspects_[one.id] = share.value_or(0);
    const auto earlier = before.find(one.id);
    if (earlier != before.end()) lasting_bytes += std::min(earlier->second, share.value_or(0));
  }
  if (held_bytes <= limit_bytes_) suspects_.clear();
  return lasting_bytes > limit_bytes_;
}

}  // namespace mesh
