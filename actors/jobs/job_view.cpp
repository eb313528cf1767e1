// The committed part of what clients are told of a job.
#include "jobs/after.hpp"
#include "jobs/job.hpp"

namespace mesh {

using msg::JobState;

std::uint64_t Job::open_ms(std::uint64_t wall_ms) const {
  return wall_ms > record_.opened_ms ? wall_ms - record_.opened_ms : 0;
}

std::string Job::why_held_back() const {
  if (!record_.held) return "needs " + awaited_text(record_.awaits);
  const std::string why = fmt::format("held until `mesh release {}`", raw(id_));
  return record_.awaits.empty() ? why : why + "; needs " + awaited_text(record_.awaits);
}

JobState Job::state() const {
  if (over()) return record_.state;
  if (record_.held) return JobState::held;
  const bool waits = held_back() || awaits_items() || record_.done + record_.failed == 0;
  return waits ? JobState::pending : JobState::running;
}

msg::JobView Job::view(bool detail, std::uint64_t wall_ms) const {
  const std::uint64_t settled = record_.done + record_.failed;
  msg::JobView view{.id = id_,
                    .name = name_,
                    .summary = summary_,
                    .priority = priority_,
                    .state = state(),
                    .reason = record_.reason,
                    .endless = endless_,
                    .items = items_,
                    .done = record_.done,
                    .failed = record_.failed,
                    .queued = over() ? 0 : items_ - settled,
                    .dupes = record_.dupes,
                    .retried = record_.retried,
                    .submitted_ms = record_.submitted_ms,
                    .elapsed_ms = record_.elapsed_ms + (over() ? 0 : open_ms(wall_ms)),
                    .cpu_us = record_.cpu_us,
                    .peak_rss_bytes = record_.peak_rss_bytes,
                    .unfetched = record_.unfetched,
                    .picture_due = picture_due(),
                    .picture_trouble = has_image() ? picture_.front().trouble : "",
                    .user = tenant_.user,
                    .queue = tenant_.queue,
                    .project = tenant_.project,
                    .wall_us = record_.wall_us,
                    .gpu_us = record_.gpu_us,
                    .ranks = is_gang_ ? static_cast<std::uint32_t>(items_) : 0,
                    .open = takes_items()};
  // The last 3 s say nothing of a job that has ended, so it shows its average.
  const double per_second =
      over() && view.elapsed_ms > 0 ? 1e3 / static_cast<double>(view.elapsed_ms) : 0;
  view.rate = static_cast<double>(settled) * per_second;
  if (over()) view.eta_s = 0;
  // A dispatcher that knows the job and the fleet gives the real reason.
  if (view.state == JobState::pending) view.waiting = "the fleet has no leader that lends yet";
  if (awaits_items()) {
    view.waiting = fmt::format(
        "waits for items: `mesh add {0}` gives it more, and `mesh close {0}` ends it", raw(id_));
  }
  if (!over() && held_back()) view.waiting = why_held_back();
  for (const auto& [doer, done] : done_by_) {
    const auto [member, variant] = doer;
    if (view.shares.empty() || view.shares.back().member != member) {
      view.shares.push_back({.member = member});
    }
    msg::Share& share = view.shares.back();
    const double rate = static_cast<double>(done) * per_second;
    share.done += done;
    share.rate += rate;
    if (variant >= variants_.size()) continue;
    share.variants.push_back(
        {.variant = variant, .name = variants_[variant], .done = done, .rate = rate});
  }
  if (detail) {
    view.spec = spec_;
    view.last_results = record_.last_results;
    view.first_failures = record_.first_failures;
  }
  return view;
}

}  // namespace mesh
