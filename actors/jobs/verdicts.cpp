// Judges each lane of a job on a member.
#include "jobs/verdicts.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "base/units.hpp"
#include "jobs/gang_waiting.hpp"
#include "jobs/lanes.hpp"
#include "policy/select.hpp"

namespace mesh {
namespace {

constexpr std::size_t max_reasons = 4;

/// Each once, in the order of their coming.
class Reasons {
 public:
  void add(std::string why) {
    if (why.empty() || std::find(all_.begin(), all_.end(), why) != all_.end()) return;
    all_.push_back(std::move(why));
  }

  std::string text() const {
    std::string text;
    for (std::size_t index = 0; index < std::min(all_.size(), max_reasons); ++index) {
      text += (index == 0 ? "" : "; ") + all_[index];
    }
    if (all_.size() > max_reasons) text += fmt::format("; and {} more", all_.size() - max_reasons);
    return text;
  }

 private:
  std::vector<std::string> all_;
};

/// Empty unless one more item would fit but for services, or they wait for what the job holds.
std::string room_kept_for_services(const Ledger& ledger, MemberId member, const Resources& slot) {
  const Resources& all = ledger.capacity(member);
  const Resources& held = ledger.granted(member);
  const bool in_the_way = ledger.room(member, slot) == 0 && slots_that_fit(all, held, slot) > 0;
  if (!in_the_way && !ledger.overdrawn(member, slot)) return "";
  const Resources& needs = ledger.reserved(member);
  for (const auto& [device, millis] : slot.cards) {
    if (needs.cards.contains(device) && ledger.booked(member, device) + millis > whole_card) {
      const CardNeed need{static_cast<std::uint32_t>(needs.cards.at(device))};
      return fmt::format("services need {}", need.is_share() ? need.text() : "a GPU");
    }
  }
  if (needs.cpus > 0 && ledger.room(member, {.cpus = slot.cpus}) == 0) {
    return fmt::format("services need {} of its {} CPUs", needs.cpus, all.cpus);
  }
  return fmt::format("services need {} of its {} of memory", format_size(needs.mem_bytes),
                     format_size(all.mem_bytes));
}

/// Names another job that holds what an idle lane lacks.
std::string other_work(const Board& board, const OpenJob& job, const Lane& lane) {
  const bool lacks_cards =
      board.ledger.room(lane.member, {.cards = board.slot_of(job, lane).cards}) == 0;
  const bool lacks_cpus = board.ledger.room(lane.member, {.cpus = job.demand.slot.cpus}) == 0;
  for (const LeaseId lease : board.holders.at(lane.member).loans) {
    const Loan& loan = board.loans.at(lease);
    if (loan.state.left == 0 || loan.state.job == job.id) continue;
    const std::vector<std::uint32_t> both = devices_in(loan.cards & lane.cards);
    if (lacks_cards && !both.empty()) {
      return fmt::format("GPU {} is busy with job {}", both.front(), raw(loan.state.job));
    }
    const Resources& held = board.jobs.at(loan.state.job).stake(loan.lane()).slot;
    if (!lacks_cards && (lacks_cpus ? held.cpus : held.mem_bytes) > 0) {
      return fmt::format("{}{}", busy_with_job, raw(loan.state.job));
    }
  }
  return "";
}

/// Names the job that keeps the room that the lane could use.
std::string other_claim(const Board& board, const OpenJob& job, const Lane& lane) {
  const auto claim = board.claims.find(lane.member);
  if (claim == board.claims.end() || !claim->second.meets(job, lane)) return "";
  const bool for_cards = (claim->second.cards & lane.cards) != 0;
  const JobId keeper = for_cards ? claim->second.cards_for : claim->second.host;
  return keeper == job.id ? "" : fmt::format("{}{}", kept_for_job, raw(keeper));
}

/// What keeps an open lane from running more of the job. With `at_work` some lane of its member
/// runs it.
std::string hindrance(const Board& board, const OpenJob& job, const Lane& lane, bool at_work,
                      Instant now) {
  const bool idle = job.stake(lane).charged == 0;
  if (const Bar& bar = job.bar(lane, now); !idle && !bar.why.empty()) return bar.why;
  if (job.backlog.empty() && idle) return at_work ? "" : "no item is waiting";
  if (job.max_running != 0 && job.charged >= job.max_running) {
    return fmt::format("the job runs {} at once, which is its cap", job.max_running);
  }
  if (board.is_outdated(job, lane)) return "it finishes the items that began before the change";
  if (std::string full = why_counted_out(board, job, board.draws_for(job, lane)); !full.empty()) {
    return full;
  }
  std::string kept = room_kept_for_services(board.ledger, lane.member, board.slot_of(job, lane));
  if (!kept.empty()) return kept;
  if (spares_owner(board, job, lane)) {
    return "its owner is using it, so it takes one item at a time";
  }
  if (!idle) return "";
  const bool has_room = board.ledger.room(lane.member, board.slot_of(job, lane)) > 0;
  std::string other = has_room ? other_claim(board, job, lane) : other_work(board, job, lane);
  if (!other.empty()) return other;
  return board.may_lend(job) && !at_work && job.ranks == 0 ? "about to be lent items" : "";
}

void add_withheld(const OpenJob& job, const Holder& holder, Reasons& reasons) {
  if (!job.demand.has_kernels && !job.demand.cards.any()) return;
  const std::size_t cards = holder.host().gpus.size();
  const bool known = !holder.view.load.empty() && !holder.view.load.front().gpus.empty();
  if (cards > 0 && !known) reasons.add("has not yet said who uses its GPUs");
  for (std::uint32_t device = 0; device < cards; ++device) {
    reasons.add(why_withheld(holder.view, device));
  }
}

msg::Verdict judge_lanes(const Board& board, const OpenJob& job, const Holder& holder,
                         Instant now) {
  std::vector<Lane> lanes;
  add_lanes(board, job, holder, now, lanes);
  // A lane that has refused is asked again now and then, and is no better while it is asked.
  const auto is_fit = [&](const Lane& lane) {
    return board.is_open(job, lane, now) && !job.bar(lane, now).stands(now);
  };
  const bool at_work = std::any_of(lanes.begin(), lanes.end(), [&](const Lane& lane) {
    return is_fit(lane) && job.stake(lane).charged > 0;
  });
  msg::Verdict verdict{.member = holder.record().id,
                       .eligible = std::any_of(lanes.begin(), lanes.end(), is_fit)};
  Reasons reasons;
  if (job.ranks != 0 && !job.backlog.empty()) {
    reasons.add(room_for_ranks(board, job, verdict.member, now));
  }
  add_withheld(job, holder, reasons);
  for (const Lane& lane : lanes) {
    const Bar& bar = job.bar(lane, now);
    if (is_fit(lane)) {
      reasons.add(hindrance(board, job, lane, at_work, now));
      const Score scored = board.score_of(job, lane);
      if (!verdict.terms.empty() && scored.total() < verdict.score) continue;
      verdict.score = scored.total();
      verdict.terms = scored.terms();
    } else if (bar.stands(now) && !(verdict.eligible && bar.cannot_run())) {
      reasons.add(bar.why);
    }
  }
  verdict.why = reasons.text();
  return verdict;
}

msg::Verdict verdict_on(const Board& board, const OpenJob& job, const Holder& holder, Instant now) {
  const MemberId member = holder.record().id;
  if (const Filter* filter = first_rejection(job.demand, holder.view)) {
    return {.member = member, .why = filter->why(job.demand, holder.view)};
  }
  if (!board.selected(job, member)) return {.member = member, .why = std::string{not_selected}};
  if (std::string why = board.why_refused(job, holder); !why.empty()) {
    return {.member = member, .why = std::move(why)};
  }
  if (holder.evicts_for_owner()) {
    return {.member = member, .why = "its owner is using it, so its items are evicted"};
  }
  if (holder.session == 0) return {.member = member, .why = "has not yet reported to the leader"};
  if (const Sideline* sideline = board.sideline_on(job, member, now)) {
    return {.member = member, .eligible = sideline->until <= now, .why = sideline->why(now)};
  }
  return judge_lanes(board, job, holder, now);
}

}  // namespace

std::string why_counted_out(const Board& board, const OpenJob& job, const Draws& draws) {
  if (draws.empty()) return "";
  if (std::string never = why_never(draws); !never.empty()) return never;
  if (!board.roll_complete) return "a new leader is finding out what counts against the limits";
  if (const Draw* full = board.quotas.obstacle(draws)) return board.quotas.why_full(*full);
  for (const Draw& draw : draws) {
    const CountClaim* claim = board.claim_before(job, draw.count);
    if (claim == nullptr || board.room_in(job, draw) > 0) continue;
    return fmt::format("{}, and {} {}{}", board.quotas.use_of(draw),
                       format_amount(draw.count.resource, claim->amount), kept_for_job,
                       raw(claim->place.job));
  }
  return "";
}

std::vector<msg::Verdict> verdicts_on(const Board& board, const OpenJob& job, Instant now) {
  std::vector<msg::Verdict> verdicts;
  verdicts.reserve(board.holders.size());
  for (const auto& [member, holder] : board.holders) {
    if (holder.record().removed) continue;
    verdicts.push_back(verdict_on(board, job, holder, now));
    const std::vector<std::string>& names = job.demand.names;
    const bool named =
        names.empty() || std::find(names.begin(), names.end(), holder.record().name) != names.end();
    if (named && board.selected(job, member)) {
      verdicts.back().unsupported = unsupported_on(job, holder, now);
    }
  }
  return verdicts;
}

void add_selection_details(const Board& board, const OpenJob& job,
                           std::vector<msg::Verdict>& verdicts) {
  if (job.demand.select.empty()) return;
  const msg::FleetView peers = board.peers();
  for (msg::Verdict& verdict : verdicts) {
    if (verdict.why != not_selected) continue;
    verdict.why =
        why_not_selected(job.demand.select, board.holders.at(verdict.member).view, &peers);
  }
}

}  // namespace mesh
