// Reads reasons as a user would, and holds each part against the leader's leases and members.
#include "checkers/waits.hpp"

#include <algorithm>
#include <charconv>

#include "jobs/dispatcher.hpp"
#include "jobs/lanes.hpp"

namespace mesh::sim {
namespace {

/// Several whole passes.
constexpr Duration longest_idleness = 1s;
constexpr std::uint64_t most_idle_passes = 5;
constexpr Duration between_looks = 150ms;

/// The numbers that follow each place where the words stand.
std::vector<std::uint64_t> numbers_after(std::string_view text, std::string_view words) {
  std::vector<std::uint64_t> numbers;
  for (auto at = text.find(words); at != std::string_view::npos; at = text.find(words, at + 1)) {
    std::from_chars(text.data() + at + words.size(), text.data() + text.size(),
                    numbers.emplace_back());
  }
  return numbers;
}

/// How many members are said to be so.
std::uint64_t members_said(const std::string& reason, const std::string& why, std::size_t most) {
  const std::string text = "; " + reason + ";";
  for (std::uint64_t count = 1; count <= most; ++count) {
    const auto part = fmt::format("; {} member{}: {};", count, count == 1 ? "" : "s", why);
    if (text.find(part) != std::string::npos) return count;
  }
  return 0;
}

std::string state_of(const Holder& holder) {
  if (holder.record().removed) return "removed";
  if (holder.view.presence == msg::Presence::lost) return "lost";
  if (holder.view.presence != msg::Presence::alive || holder.record().host.empty() ||
      holder.view.incarnation != holder.record().incarnation) {
    return "joining";
  }
  return wire::EnumNameMode(holder.record().mode);
}

bool wants_slots(const Board& board, const OpenJob& job) {
  return board.may_lend(job) &&
         (!job.backlog.empty() || job.spare_loans > 0 || is_losing_a_seat(board, job));
}

bool is_idle(const Board& board, const OpenJob& job) {
  const auto is_settled = [&](LeaseId lease) { return board.loans.at(lease).unsettled.empty(); };
  if (!job.backlog.empty() || !std::all_of(job.loans.begin(), job.loans.end(), is_settled)) {
    return false;
  }
  // Cancelled items keep their slots until they have stopped.
  return !job.loans.empty() || (job.charged == 0 && job.kept.empty() &&
                                job.listing == Listing::none && !board.claimants.contains(job.id));
}

bool fits_counts(const Board& board, const Lent& lent, const OpenJob& job, const Lane& lane) {
  const Needs needs = needs_of(board.slot_of(job, lane), job.demand.resources);
  Tallies own;
  add_slots(board.policy,
            {&lent.specs.at(job.id), &board.holders.at(lane.member).record(), 1, needs.cpus,
             needs.mem_bytes, needs.gpu_millis, needs.resources},
            own);
  return std::all_of(own.begin(), own.end(), [&](const auto& one) {
    const auto used = lent.tallies.find(one.first);
    return board.roll_complete &&
           one.second.used + (used == lent.tallies.end() ? 0 : used->second.used) <=
               one.second.most;
  });
}

/// Whether an earlier job has a claim on the member or on a count, and still wants slots.
bool is_kept(const Board& board, const OpenJob& job, const Lane& lane) {
  const auto is_earlier = [&](JobId id) {
    const auto other = board.jobs.find(id);
    if (other == board.jobs.end() || id == job.id) return false;
    // A running gang that replaces or moves a rank goes before all.
    return board.mending.contains(id) ||
           (wants_slots(board, other->second) && board.precedes(other->second, job));
  };
  const auto claim = board.claims.find(lane.member);
  if (claim != board.claims.end() && claim->second.meets(job, lane) &&
      (is_earlier(claim->second.host) || is_earlier(claim->second.cards_for))) {
    return true;
  }
  const Draws draws = board.draws_for(job, lane);
  return std::any_of(draws.begin(), draws.end(), [&](const Draw& draw) {
    const auto kept = board.count_claims.find(draw.count);
    return kept != board.count_claims.end() && is_earlier(kept->second.place.job);
  });
}

/// For a gang, none unless they have room for all its ranks.
std::vector<MemberId> members_with_room(const Board& board, const Lent& lent, const OpenJob& job,
                                        Instant now) {
  std::vector<MemberId> members;
  std::uint64_t slots = 0;
  for (const auto& [member, holder] : board.holders) {
    if (!holder.takes_work() || holder.busy() || !board.suits(job, holder)) continue;
    std::vector<Lane> lanes;
    add_lanes(board, job, holder, now, lanes);
    const auto has_room = [&](const Lane& lane) {
      return board.is_open(job, lane, now) && !job.bar(lane, now).stands(now) &&
             !board.is_outdated(job, lane) &&
             board.ledger.room(lane.member, board.slot_of(job, lane)) > 0 &&
             fits_counts(board, lent, job, lane) && !is_kept(board, job, lane);
    };
    if (std::none_of(lanes.begin(), lanes.end(), has_room)) continue;
    members.push_back(member);
    slots += board.ledger.room(member, job.demand.slot);
  }
  // `fits_counts` knows one slot at a time, and seats that are given up or lost must go first.
  const auto is_leaving = [&](LeaseId lease) { return board.loans.at(lease).is_leaving(); };
  const bool is_whole = slots >= job.backlog.count() && board.policy.limits.empty() &&
                        std::none_of(job.loans.begin(), job.loans.end(), is_leaving) &&
                        !is_losing_a_seat(board, job);
  return job.ranks == 0 || is_whole ? members : std::vector<MemberId>{};
}

}  // namespace

void Waits::on_step(const Step& step) {
  if (step.self.role != Role::dispatcher) return;
  const Board& board = dynamic_cast<const Dispatcher&>(step.actor).board();
  Instant& looked = looked_[board.term];
  if (step.mail.payload.is<msg::Tick>() && step.time - looked >= between_looks) {
    looked = step.time;
    look_for_idle_room(board, step.host.clock.monotonic(step.time));
  }
  step.each_sent<msg::JobViews>([&](const Address&, const msg::JobViews& views) {
    for (const msg::JobView& view : views.jobs) {
      const auto job = board.jobs.find(view.id);
      if (job == board.jobs.end() || job->second.held || view.state != msg::JobState::pending ||
          board.holders.empty()) {
        continue;
      }
      if (view.waiting.starts_with("waits for items")) {
        if (!view.open || !is_idle(board, job->second)) {
          world_.fail(
              fmt::format("job {} waits for items, but has some or keeps room", raw(view.id)));
        }
        continue;
      }
      check_reason(board, job->second, view.waiting);
      check_limits(board, job->second, view.waiting);
    }
  });
}

void Waits::check_reason(const Board& board, const OpenJob& job, const std::string& reason) {
  const auto expect = [&](bool holds, std::string_view what) {
    if (!holds)
      world_.fail(fmt::format("job {} waits because \"{}\", but {}", raw(job.id), reason, what));
  };
  expect(!reason.empty() && !reason.ends_with(": ") && reason.find(": ;") == std::string::npos,
         "that leaves a reason out");
  for (const std::uint64_t id : numbers_after(reason, "busy with job ")) {
    const auto other = board.jobs.find(JobId{id});
    expect(other != board.jobs.end() && other->second.charged > 0, "that job holds nothing");
  }
  if (!board.may_lend(job) || !job.demand.names.empty()) return;
  if (reason.find("other reasons") != std::string::npos) return;
  for (const std::string state : {"lost", "joining", "cordoned", "draining"}) {
    const auto is_so = [&](const auto& one) { return state_of(one.second) == state; };
    const auto truly = std::count_if(board.holders.begin(), board.holders.end(), is_so);
    // A member that drains may say so itself, before the leader knows or after it has stopped.
    const std::uint64_t said = members_said(reason, state, board.holders.size());
    expect(std::cmp_equal(said, truly) || (state == "draining" && std::cmp_greater(said, truly)),
           fmt::format("{} are {}", truly, state));
  }
}

void Waits::check_limits(const Board& board, const OpenJob& job, const std::string& reason) {
  std::string rest = reason;
  for (const auto& [name, tally] : charges_.lent_by(board.term).tallies) {
    const std::string truth =
        fmt::format("{}: {} of {} in use", tally.title, format_amount(tally.resource, tally.used),
                    format_amount(tally.resource, tally.most));
    for (auto at = rest.find(truth); at != std::string::npos; at = rest.find(truth)) {
      rest.erase(at, truth.size());
    }
  }
  // A count that is not in use at all can still be kept for an earlier job.
  for (auto at = rest.find(" in use"); at != std::string::npos; at = rest.find(" in use", at + 1)) {
    const std::string_view part = std::string_view{rest}.substr(rest.rfind(": ", at));
    const bool is_unused = part.starts_with(": 0 of ") || part.starts_with(": 0B of ");
    if (!is_unused || !std::string_view{rest}.substr(at).starts_with(" in use, and ")) {
      world_.fail(
          fmt::format("job {} waits because \"{}\", but no count stands so", raw(job.id), reason));
    }
  }
}

void Waits::look_for_idle_room(const Board& board, Instant now) {
  const auto before = idle_since_;
  std::erase_if(idle_since_,
                [&](const auto& one) { return std::get<Term>(one.first) == board.term; });
  for (const auto& [id, job] : board.jobs) {
    if (job.summed.items != job.backlog.count() || job.summed.sharer != job.sharer) {
      world_.fail(fmt::format("the sums of its queue are behind job {}", raw(id)));
    }
    if (!board.may_lend(job) || job.backlog.empty() || job.below_cap() == 0) continue;
    for (const MemberId member : members_with_room(board, charges_.lent_by(board.term), job, now)) {
      const std::tuple key{board.term, id, member};
      auto [since, passes] =
          before.contains(key) ? before.at(key) : std::pair{now, std::uint64_t{0}};
      idle_since_[key] = {since, ++passes};
      if (now - since > longest_idleness && passes > most_idle_passes) {
        world_.fail(
            fmt::format("job {} waits while member {} has room for it", raw(id), raw(member)));
      }
    }
  }
}

}  // namespace mesh::sim
