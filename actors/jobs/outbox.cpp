// Gathers runs into numbered reports, and repeats those until they are confirmed.
#include "jobs/outbox.hpp"

#include <algorithm>

#include "jobs/runs.hpp"
#include "jobs/settings.hpp"
#include "schema/consensus.hpp"

namespace mesh {
namespace {

/// While this many wait for a leader, small results gather into one report and not into more.
constexpr std::size_t max_small_reports = 8;
constexpr Duration longest_patience = 4s;

}  // namespace

void Outbox::start(MemberId member, std::uint64_t session) {
  member_ = member;
  session_ = session;
}

std::uint64_t Outbox::add(JobId job, LeaseId lease, msg::Run run) {
  const std::uint64_t serial = last_serial_ + 1;
  gathered_bytes_ += weight(run);
  // A short run beside a long one of its job is only the scrap of a batch.
  const auto is_of_job = [job](const auto& one) { return one.second.job == job; };
  has_details_ =
      has_details_ || !run.notes.empty() || !run.positions.empty() ||
      (length(run.range) < job_settings.tally_items && std::ranges::none_of(gathering_, is_of_job));
  run.member = member_;
  Gathered& gathered = gathering_[lease];
  gathered.job = job;
  const std::uint64_t first = run.range.first();
  auto place = gathered.runs.emplace(first, std::move(run)).first;
  if (place != gathered.runs.begin() && join(std::prev(place)->second, place->second)) {
    place = std::prev(gathered.runs.erase(place));
  }
  if (std::next(place) != gathered.runs.end() && join(place->second, std::next(place)->second)) {
    gathered.runs.erase(std::next(place));
  }
  if (gathered_bytes_ >= job_settings.report_bytes) seal();
  return serial;
}

std::uint64_t Outbox::add_lost(JobId job, LeaseId lease, const Range& lost) {
  gathering_[lease].job = job;
  gathering_[lease].lost.push_back(lost);
  has_details_ = true;
  return last_serial_ + 1;
}

void Outbox::seal() {
  Sealed sealed{.serial = ++last_serial_};
  msg::Report report{
      .member = member_, .session = session_, .serial = sealed.serial, .uses = uses_.take()};
  for (auto& [lease, gathered] : gathering_) {
    msg::LeaseResults results{.lease = lease, .job = gathered.job, .lost = gathered.lost};
    for (auto& [first, run] : gathered.runs) {
      sealed.items[lease].insert(run.range);
      results.runs.push_back(pack(std::move(run)));
    }
    report.leases.push_back(std::move(results));
  }
  sealed.proposal = msg::Propose{.kind = kind_of<msg::Report>, .body = encode(report).copy()};
  sealed.bytes = gathered_bytes_;
  sealed_bytes_ += sealed.bytes;
  sealed_.push_back(std::move(sealed));
  gathering_.clear();
  gathered_bytes_ = 0;
  seal_at_.reset();
  hurried_ = has_details_ = false;
}

void Outbox::flush(Context& context) {
  const Instant now = context.now();
  if (!gathering_.empty()) {
    const Duration delay = has_details_ ? job_settings.report_delay : job_settings.tally_delay;
    seal_at_ = std::min(seal_at_.value_or(Instant::max()), now + delay);
    if ((hurried_ && sealed_.empty()) || (*seal_at_ <= now && sealed_.size() < max_small_reports)) {
      seal();
    }
  }
  if (const auto due = uses_.due(); due && *due <= now && sealed_.size() < max_small_reports)
    seal();
  if (leader_ == MemberId::none) return;
  if (sent_ > 0 && resend_at_ <= now) {
    sent_ = 0;
    patience_ = std::min(2 * patience_, longest_patience);
  }
  if (sent_ == 0) resend_at_ = now + patience_;
  for (; sent_ < sealed_.size(); ++sent_) {
    context.send(remote(leader_, Role::replica), sealed_[sent_].proposal);
  }
}

std::optional<Instant> Outbox::due() const {
  if (seal_at_ && sealed_.size() < max_small_reports) return seal_at_;
  std::optional<Instant> due = sealed_.size() < max_small_reports ? uses_.due() : std::nullopt;
  if (sent_ > 0) due = std::min(due.value_or(resend_at_), resend_at_);
  return due;
}

void Outbox::redirect(MemberId leader) {
  leader_ = leader;
  sent_ = 0;
  patience_ = job_settings.resend;
}

void Outbox::confirm(const msg::Reporter& committed, Instant now) {
  if (committed.session != session_) return;
  while (!sealed_.empty() && sealed_.front().serial <= committed.serial) {
    sealed_bytes_ -= sealed_.front().bytes;
    sealed_.pop_front();
    if (sent_ > 0) --sent_;
    patience_ = job_settings.resend;
    resend_at_ = now + patience_;
  }
}

RangeSet Outbox::unconfirmed_of(LeaseId lease) const {
  RangeSet items;
  if (const auto gathered = gathering_.find(lease); gathered != gathering_.end()) {
    for (const auto& [first, run] : gathered->second.runs) items.insert(run.range);
  }
  for (const Sealed& sealed : sealed_) {
    const auto found = sealed.items.find(lease);
    if (found != sealed.items.end()) items.insert(found->second);
  }
  return items;
}

std::uint64_t Outbox::unconfirmed_items() const {
  std::uint64_t count = 0;
  for (const auto& [lease, gathered] : gathering_) {
    for (const auto& [first, run] : gathered.runs) count += length(run.range);
  }
  for (const Sealed& sealed : sealed_) {
    for (const auto& [lease, items] : sealed.items) count += items.count();
  }
  return count;
}

bool Outbox::full() const {
  return sealed_bytes_ + gathered_bytes_ >= job_settings.max_unconfirmed_bytes;
}

}  // namespace mesh
