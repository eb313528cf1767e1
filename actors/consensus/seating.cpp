// The rules by which seats are given, passed on and taken away.
#include "consensus/seating.hpp"

#include <algorithm>
#include <utility>

namespace mesh {
namespace {

constexpr std::size_t max_voters = 5;

void insert(std::vector<MemberId>& members, MemberId member) {
  members.insert(std::lower_bound(members.begin(), members.end(), member), member);
}

}  // namespace

Seating::News Seating::update(const msg::Candidates& candidates, Instant now) {
  News news;
  version_ = candidates.version;
  const auto before = std::exchange(members_, {});
  std::size_t eligible = 0;
  for (const msg::Candidate& candidate : candidates.members) {
    const auto known = before.find(candidate.member());
    const bool was_alive = known != before.end() && !known->second.lost_since;
    Member& member = members_[candidate.member()];
    member.may_vote = candidate.may_vote();
    if (!candidate.alive()) {
      member.lost_since = known == before.end() ? now : known->second.lost_since.value_or(now);
    }
    if (was_alive && !candidate.alive()) news.lost.push_back(candidate.member());
    if (!was_alive && candidate.alive()) news.returned.push_back(candidate.member());
    if (candidate.may_vote()) ++eligible;
  }
  // Lost members count, so a loss never lowers the number of voters.
  wanted_voters_ = std::clamp<std::size_t>(eligible, 1, max_voters);
  if (wanted_voters_ % 2 == 0) --wanted_voters_;
  return news;
}

std::optional<Seats> Seating::next(const Raft& raft, Instant now) {
  if (members_.empty() || !raft.ready() || !raft.may_change_seats()) return std::nullopt;
  const Seats& seats = raft.log().seats();
  if (std::exchange(term_, raft.term()) != raft.term()) missing_.clear();
  std::erase_if(missing_, [&](const auto& one) {
    return members_.contains(one.first) || !is_seated(seats, one.first);
  });
  standings_.clear();
  for (const auto* holders : {&seats.voters, &seats.standbys}) {
    for (const MemberId member : *holders) standings_[member] = judge(member, raft, now);
  }
  // While the list may only be lagging, the number of voters that it asks for is in doubt too.
  const bool in_doubt = std::any_of(missing_.begin(), missing_.end(), [&](const auto& one) {
    return standing(one.first) != Standing::removed;
  });
  if (in_doubt) return std::nullopt;
  auto changed = change_voters(seats, may_promote(raft));
  return changed && has_quorum(*changed) ? changed : change_standbys(seats);
}

bool Seating::may_promote(const Raft& raft) const {
  // A leader that is ready has applied the removals of earlier terms.
  const bool removing = removal_.term == raft.term() && removal_.index > raft.applied();
  return !removing && version_ >= register_version_;
}

Seating::Standing Seating::judge(MemberId member, const Raft& raft, Instant now) {
  const auto known = members_.find(member);
  if (known == members_.end()) {
    const Instant since = missing_.try_emplace(member, now).first->second;
    return now - since >= settings_.removal_grace ? Standing::removed : Standing::away;
  }
  if (!known->second.may_vote) return Standing::removed;
  const std::optional<Instant> busy_since = raft.busy_since(member);
  if (member == raft.self()) return busy_since ? Standing::away : Standing::leads;
  if (busy_since && now - *busy_since >= settings_.replace_after) return Standing::lost_for_long;
  if (const std::optional<Instant>& since = known->second.lost_since) {
    const bool for_long = now - *since >= settings_.replace_after && !raft.is_live(member);
    return for_long ? Standing::lost_for_long : Standing::away;
  }
  if (busy_since || !raft.is_live(member)) return Standing::away;
  return raft.is_caught_up(member) ? Standing::sound : Standing::lagging;
}

Seating::Standing Seating::standing(MemberId member) const {
  return standings_.at(member);
}

MemberId Seating::weakest(const std::vector<MemberId>& members) const {
  return *std::max_element(members.rbegin(), members.rend(), [&](MemberId left, MemberId right) {
    return standing(left) < standing(right);
  });
}

bool Seating::has_quorum(const Seats& seats) const {
  const auto present = std::count_if(seats.voters.begin(), seats.voters.end(), [&](MemberId voter) {
    return standing(voter) <= Standing::lagging;
  });
  return present > std::ssize(seats.voters) / 2;
}

std::optional<Seats> Seating::change_voters(const Seats& seats, bool promotes) const {
  std::vector<MemberId> ready = promotes ? seats.standbys : std::vector<MemberId>{};
  std::erase_if(ready, [&](MemberId member) { return standing(member) != Standing::sound; });
  const MemberId worst = weakest(seats.voters);
  const bool removed = standing(worst) == Standing::removed;
  const bool replaces = standing(worst) >= Standing::lost_for_long;
  const std::size_t count = seats.voters.size();
  // An even number of voters is only ever a step between two odd ones.
  const bool midway = count % 2 == 0;
  const bool grows = count < wanted_voters_ && ready.size() >= (midway ? 1U : 2U);

  Seats changed = seats;
  // A removed voter is cut off, so it goes first: beside it, a newcomer would be needed for every
  // quorum, and the fleet would halt if that one had just died.
  const bool drops_first = removed && count > 1;
  if (!drops_first && !ready.empty() && (grows || (replaces && count <= wanted_voters_))) {
    std::erase(changed.standbys, ready.front());
    insert(changed.voters, ready.front());
    if (has_quorum(changed)) return changed;
    changed = seats;
  }
  if (count == 1 || !(count > wanted_voters_ || removed || (midway && replaces))) {
    return std::nullopt;
  }
  std::erase(changed.voters, worst);
  if (!replaces && seats.standbys.size() < settings_.standbys) insert(changed.standbys, worst);
  return changed;
}

std::optional<Seats> Seating::change_standbys(const Seats& seats) const {
  Seats changed = seats;
  std::erase_if(changed.standbys, [&](MemberId one) { return standing(one) == Standing::removed; });
  const bool replaces =
      !changed.standbys.empty() && standing(weakest(changed.standbys)) == Standing::lost_for_long;
  if (changed.standbys.size() < settings_.standbys || replaces) {
    const auto spare = std::find_if(members_.begin(), members_.end(), [&](const auto& one) {
      return one.second.may_vote && !one.second.lost_since && !is_seated(seats, one.first);
    });
    if (spare != members_.end()) {
      if (changed.standbys.size() >= settings_.standbys) {
        std::erase(changed.standbys, weakest(changed.standbys));
      }
      insert(changed.standbys, spare->first);
    }
  }
  if (changed == seats) return std::nullopt;
  return changed;
}

}  // namespace mesh
