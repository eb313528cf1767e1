// Rates, and the size of the next lease.
#include "jobs/pace.hpp"

#include <algorithm>
#include <cmath>

#include "jobs/card_settings.hpp"
#include "jobs/settings.hpp"

namespace mesh {
namespace {

constexpr Duration bucket_width = 50ms;

/// How long it took, as a multiple of a lease's target length.
double lease_lengths(std::uint64_t done, Duration busy, std::uint64_t slots) {
  const auto used_slots = static_cast<double>(std::clamp<std::uint64_t>(slots, 1, done));
  return to_seconds(busy) / used_slots / to_seconds(job_settings.lease_target);
}

}  // namespace

void Pace::learn(std::uint64_t done, Duration busy, std::uint64_t slots) {
  if (done == 0) return;
  // Each lease length halves the weight of all before it, so a member that slows is soon known to
  // be slow. The first scraps are mostly start-up costs, and are forgotten as quickly.
  const double halvings = std::max(lease_lengths(done, busy, slots), measured_ ? 0.0 : 1.0);
  const double kept = std::exp2(-halvings);
  done_ = done_ * kept + static_cast<double>(done);
  busy_s_ = busy_s_ * kept + to_seconds(busy);
}

void Pace::note_finished(std::uint64_t done, Duration busy, std::uint64_t slots) {
  if (done == 0) return;
  largest_ = std::max(largest_, done);
  measured_ = measured_ || lease_lengths(done, busy, slots) >= 0.5;
}

void Pace::widen(std::uint64_t width) {
  if (width > 0) width_ = std::min(width, card_settings.max_width);
}

std::optional<double> Pace::slot_rate() const {
  if (busy_s_ <= 0) return std::nullopt;
  return done_ / busy_s_;
}

std::uint64_t Pace::lease_size(std::uint64_t slots, std::uint64_t remainder, std::uint64_t peers,
                               bool packed) const {
  const std::uint64_t share = remainder / (2 * std::max<std::uint64_t>(peers, 1));
  const std::uint64_t growth = width_ > 0 ? card_settings.lease_growth : 2;
  std::uint64_t size = growth * std::min({std::max(slots, largest_), share, UINT64_MAX / growth});
  if (measured_) {
    const Duration target = packed ? job_settings.packed_target : job_settings.lease_target;
    const double fitting = done_ / busy_s_ * static_cast<double>(slots) * to_seconds(target);
    if (fitting < static_cast<double>(size)) size = static_cast<std::uint64_t>(fitting);
  }
  return std::max<std::uint64_t>({std::min(size, share), least_size(slots), width_, 1});
}

std::uint64_t Pace::least_size(std::uint64_t slots) const {
  const double rate = slot_rate().value_or(0);
  if (width_ > 0 || rate * to_seconds(job_settings.brief_item) < 1) return 0;
  const double fitting = rate * static_cast<double>(slots) * to_seconds(job_settings.least_lease);
  const double grown =
      static_cast<double>(largest_) * static_cast<double>(job_settings.brief_lease_growth);
  return static_cast<std::uint64_t>(std::min({fitting, grown, 0x1p62}));
}

Duration Pace::expected(std::uint64_t items, std::uint64_t slots) const {
  const auto rate = slot_rate();
  if (!rate) return job_settings.lease_target;
  const std::uint64_t used_slots = std::max<std::uint64_t>(std::min(slots, items), 1);
  return from_seconds(static_cast<double>(items) / (*rate * static_cast<double>(used_slots)));
}

void RateWindow::start(Instant now) {
  if (!started_) started_ = now;
}

void RateWindow::add(Instant now, std::uint64_t count) {
  start(now);
  const auto counts = [&](const Bucket& one) {
    return one.start >= now - job_settings.rate_window;
  };
  buckets_.erase(buckets_.begin(), std::find_if(buckets_.begin(), buckets_.end(), counts));
  if (buckets_.empty() || now - buckets_.back().start >= bucket_width) buckets_.push_back({now});
  buckets_.back().count += count;
}

double RateWindow::rate(Instant now) const {
  if (!started_ || now <= *started_) return 0;
  double count = 0;
  for (const Bucket& bucket : buckets_) {
    if (bucket.start >= now - job_settings.rate_window) count += static_cast<double>(bucket.count);
  }
  return count / to_seconds(std::min(now - *started_, job_settings.rate_window));
}

}  // namespace mesh
