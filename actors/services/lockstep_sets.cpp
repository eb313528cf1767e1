// Judges each member for a rank, and grows sets from those that pass.
#include "services/lockstep_sets.hpp"

#include <algorithm>

#include "base/units.hpp"
#include "policy/service_score.hpp"
#include "services/settings.hpp"

namespace mesh {
namespace {

/// Sets are grown from so many members, which bounds a pass.
constexpr std::size_t pool_size = 32;
constexpr double unknown_trip_us = 1000;

/// Costs that differ by less are noise, and the members' scores decide.
bool is_cheaper(double us, double other_us) {
  return us * 1.1 + 200 < other_us;
}

bool contains(const MemberSet& set, MemberId member) {
  return std::find(set.begin(), set.end(), member) != set.end();
}

/// A member that was invited as a worker may report any time.
std::string format_us(double us) {
  constexpr double longest_us = 1e15;
  return format_duration(static_cast<std::int64_t>(std::min(us, longest_us)) * 1us);
}

}  // namespace

bool is_clearly_better(double us, double present_us) {
  return us <= present_us * (1 - service_settings.least_step_gain) &&
         present_us - us >= to_seconds(service_settings.least_step_saving) * 1e6;
}

LockstepSets::LockstepSets(const Chart& chart, Siting& siting, const msg::ServiceRecord& head)
    : chart_(chart),
      siting_(siting),
      head_(head),
      group_(head.lockstep.at(0)),
      ranks_(chart.table.ranks_of(head)) {
  for (const auto& [member, station] : chart.stations) {
    if (station.known()) sites_.push_back(judge(member));
  }
  const auto merit = [&](const Prospect& site) {
    return std::tuple{site.verdict.eligible, site.banned, is_own(site.verdict.member),
                      site.verdict.score};
  };
  std::stable_sort(sites_.begin(), sites_.end(), [&](const Prospect& one, const Prospect& other) {
    return merit(one) > merit(other);
  });
  measure();
}

Prospect LockstepSets::judge(MemberId member) {
  const auto resident = std::find_if(ranks_.begin(), ranks_.end(),
                                     [&](const auto* rank) { return member_of(*rank) == member; });
  const Party rank{resident == ranks_.end() ? &head_ : *resident};
  Prospect site = siting_.judge(rank, member);
  if (!site.verdict.eligible) return site;
  if (chart_.stations.at(member).record().mode == msg::Mode::draining) {
    return {.verdict = {.member = member, .why = "draining"}};
  }
  cards_[member] = siting_.cards_for(rank, member)->front();
  return site;
}

/// What counts for a member is the last that any rank has measured there.
void LockstepSets::measure() {
  std::map<MemberId, Instant> latest;
  for (const msg::ServiceRecord* rank : ranks_) {
    for (const auto& [member, measured] : chart_.watches.at(rank->id).measured) {
      if (measured.performance.step_us < 0 || measured.at < latest[member]) continue;
      latest[member] = measured.at;
      steps_us_[member] = measured.performance.step_us;
    }
  }
  std::vector<double> all;
  all.reserve(steps_us_.size());
  for (const auto& [member, us] : steps_us_) all.push_back(us);
  std::sort(all.begin(), all.end());
  if (!all.empty()) usual_step_us_ = all[(all.size() - 1) / 2];
}

double LockstepSets::step_us(MemberId member) const {
  const auto found = steps_us_.find(member);
  return found == steps_us_.end() ? usual_step_us_ : found->second;
}

double LockstepSets::trip_us(MemberId one, MemberId other) const {
  const auto [place, is_new] = trips_us_.try_emplace(std::minmax(one, other), -1);
  if (!is_new) return place->second;
  for (const auto& [from, to] : {std::pair{one, other}, std::pair{other, one}}) {
    if (!chart_.is_member(from)) continue;
    for (const msg::Load& load : chart_.stations.at(from).view.load) {
      for (const msg::RoundTrip& trip : load.round_trips) {
        if (trip.peer() != to) continue;
        place->second = std::max(place->second, static_cast<double>(trip.us()));
      }
    }
  }
  if (place->second < 0) place->second = unknown_trip_us;
  return place->second;
}

double LockstepSets::slowest_us(const MemberSet& set) const {
  double slowest = 0;
  for (const MemberId member : set) slowest = std::max(slowest, step_us(member));
  return slowest;
}

double LockstepSets::longest_trip_us(const MemberSet& set) const {
  double longest = 0;
  for (std::size_t one = 0; one < set.size(); ++one) {
    for (std::size_t other = 0; other < one; ++other) {
      longest = std::max(longest, trip_us(set[one], set[other]));
    }
  }
  return longest;
}

double LockstepSets::cost_us(const MemberSet& set) const {
  return slowest_us(set) + longest_trip_us(set);
}

bool LockstepSets::is_measured(const MemberSet& set) const {
  return std::all_of(set.begin(), set.end(), [&](MemberId one) { return steps_us_.contains(one); });
}

bool LockstepSets::is_own(MemberId member) const {
  return contains(group_.members, member);
}

bool LockstepSets::any_unheard() const {
  return std::any_of(sites_.begin(), sites_.end(), [&](const Prospect& site) {
    return site.unheard && chart_.stations.at(site.verdict.member).silence < service_settings.fence;
  });
}

bool LockstepSets::any_banned() const {
  const MemberSet only = required();
  return std::any_of(sites_.begin(), sites_.end(), [&](const Prospect& site) {
    return site.banned && (only.empty() || contains(only, site.verdict.member));
  });
}

MemberSet LockstepSets::required() const {
  const msg::ServiceSpec& spec = spec_of(head_);
  if (!starts_as_deployed(head_)) return spec.pin ? group_.members : MemberSet{};
  MemberSet listed;
  for (const std::string& name : spec.members) {
    const auto site = std::find_if(sites_.begin(), sites_.end(), [&](const Prospect& one) {
      return chart_.name(one.verdict.member) == name;
    });
    listed.push_back(site == sites_.end() ? MemberId::none : site->verdict.member);
  }
  return listed;
}

std::string LockstepSets::over_quota(const MemberSet& some) const {
  if (chart_.policy.limits.empty() && work_of(spec_of(head_)).resources.empty()) return "";
  // A rank that has no member yet counts for the limits of the whole fleet.
  std::map<ServiceId, msg::ServiceCharge> wanted;
  for (std::size_t at = 0; at < ranks_.size(); ++at) {
    wanted[ranks_[at]->id] = at < some.size()
                                 ? charge_of(spec_of(head_), cards_.at(some[at]), some[at])
                                 : charge_of(spec_of(head_), {}, MemberId::none);
  }
  return siting_.quotas().obstacle(wanted);
}

std::string LockstepSets::objection(const MemberSet& set) const {
  std::vector<Prospect> refusing;
  for (const Prospect& site : sites_) {
    if (!site.verdict.eligible && contains(set, site.verdict.member)) refusing.push_back(site);
  }
  if (!refusing.empty()) return siting_.reasons(refusing);
  const auto is_eligible = [&](MemberId member) { return cards_.contains(member); };
  if (set.size() != ranks_.size() || !std::all_of(set.begin(), set.end(), is_eligible)) {
    return "one of them has been removed from the fleet";
  }
  return over_quota(set);
}

std::string LockstepSets::obstacle() const {
  if (cards_.size() >= ranks_.size()) {
    MemberSet first = pool(false);
    first.resize(ranks_.size());
    const std::string why = over_quota(first);
    return why.empty() ? "the other members are wanted by their owners, or their load is unknown"
                       : fmt::format("its {} ranks are over {}", ranks_.size(), why);
  }
  const std::vector<Prospect> refusing(sites_.begin() + std::ssize(cards_), sites_.end());
  return fmt::format("it needs {} members, and {} can take a rank; {}", ranks_.size(),
                     cards_.size(), siting_.reasons(refusing));
}

MemberSet LockstepSets::pool(bool spare_busy) const {
  MemberSet members;
  for (const Prospect& site : sites_) {
    const MemberId member = site.verdict.member;
    const msg::MemberView& view = chart_.stations.at(member).view;
    const bool is_free = !owner_is_busy(view) && (load_is_known(view) || is_own(member));
    if (site.verdict.eligible && (is_free || !spare_busy) && members.size() < pool_size) {
      members.push_back(member);
    }
  }
  return members;
}

MemberSet LockstepSets::grow(MemberSet set, MemberSet pool) const {
  std::erase_if(pool, [&](MemberId member) { return contains(set, member); });
  if (!over_quota(set).empty()) return {};
  while (set.size() < ranks_.size() && !pool.empty()) {
    const double slowest = slowest_us(set);
    const double longest = longest_trip_us(set);
    std::vector<double> costs;
    for (const MemberId member : pool) {
      double trip = longest;
      for (const MemberId other : set) trip = std::max(trip, trip_us(member, other));
      costs.push_back(std::max(slowest, step_us(member)) + trip);
    }
    const double least = *std::min_element(costs.begin(), costs.end());
    const auto cheap =
        std::find_if(costs.begin(), costs.end(), [&](double us) { return !is_cheaper(least, us); });
    const auto taken = pool.begin() + (cheap - costs.begin());
    set.push_back(*taken);
    pool.erase(taken);
    if (!over_quota(set).empty()) set.pop_back();
  }
  return set.size() == ranks_.size() ? set : MemberSet{};
}

MemberSet LockstepSets::cheapest(const MemberSet& pool) const {
  MemberSet best;
  for (const MemberId seed : pool) {
    MemberSet set = grow({seed}, pool);
    if (!set.empty() && (best.empty() || is_cheaper(cost_us(set), cost_us(best)))) {
      best = std::move(set);
    }
  }
  return best;
}

MemberSet LockstepSets::arranged(const MemberSet& set) const {
  if (set.empty() || group_.members.size() != set.size()) return set;
  MemberSet newcomers = set;
  std::erase_if(newcomers, [&](MemberId member) { return is_own(member); });
  auto newcomer = newcomers.begin();
  MemberSet by_rank = group_.members;
  for (MemberId& member : by_rank) {
    if (!contains(set, member)) member = *newcomer++;
  }
  return by_rank;
}

MemberSet LockstepSets::choose(bool spare_busy) const {
  for (const bool sparing : {true, spare_busy}) {
    const MemberSet members = pool(sparing);
    MemberSet own = members;
    std::erase_if(own, [&](MemberId member) { return !is_own(member); });
    const MemberSet kept = own.empty() ? MemberSet{} : grow(own, members);
    const MemberSet best = cheapest(members);
    if (!kept.empty() && (best.empty() || !is_clearly_better(cost_us(best), cost_us(kept)))) {
      return arranged(kept);
    }
    if (!best.empty()) return arranged(best);
  }
  return {};
}

MemberSet LockstepSets::fastest() const {
  return arranged(cheapest(pool(true)));
}

std::string LockstepSets::names(const MemberSet& set) const {
  std::string text;
  for (const MemberId member : set) text += (text.empty() ? "" : ", ") + chart_.name(member);
  return text;
}

std::string LockstepSets::describe(const MemberSet& set) const {
  return fmt::format("{} (slowest step {}, longest round trip {})", names(set),
                     steps_us_.empty() ? "unknown" : format_us(slowest_us(set)),
                     format_us(longest_trip_us(set)));
}

}  // namespace mesh
