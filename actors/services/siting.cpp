// A row of filters, and then a sum of scores.
#include "services/siting.hpp"

#include <algorithm>

#include "base/units.hpp"
#include "policy/service_score.hpp"
#include "services/limits.hpp"
#include "services/settings.hpp"

namespace mesh {
namespace {

/// Each outweighs all that come after it, and all the terms that are measured.
constexpr double group_weight = 10;
constexpr double busy_weight = -5;
constexpr double return_weight = 3;
constexpr std::size_t listed_reasons = 4;

std::string host_of(const msg::MemberRecord& member) {
  return member.address.substr(0, member.address.rfind(':'));
}

bool includes(const Party& party, ServiceId id) {
  return std::any_of(party.begin(), party.end(), [&](const auto* one) { return one->id == id; });
}

/// Whether a lockstep group that is between two epochs was planned to keep that member.
bool stays_on(const msg::ServiceRecord& head, MemberId member) {
  return std::any_of(head.lockstep.begin(), head.lockstep.end(), [&](const auto& group) {
    return std::count(group.members.begin(), group.members.end(), member) > 0 &&
           std::count(group.next.begin(), group.next.end(), member) > 0;
  });
}

/// What its work takes: a step's time if it takes steps, and otherwise a call's.
double time_of(const msg::Performance& performance, bool steps) {
  return steps ? performance.step_us : performance.call_us;
}

}  // namespace

Siting::Siting(const Chart& chart) : chart_(chart), selections_(&chart.names), quotas_(chart) {
  for (const auto& [id, service] : chart.table.services) {
    for (const msg::Instance& instance : service.instance) settle(service, instance);
    const std::string& group = spec_of(service).group;
    if (!group.empty() && !is_rank(service) && service.wanted == msg::Wanted::running)
      groups_[group].push_back(&service);
  }
  for (const auto& [id, move] : chart.table.moves) {
    ++moves_[move.source];
    if (move.target != move.source) ++moves_[move.target];
    for (const msg::MovePart& part : move.parts) {
      settle(chart.table.services.at(part.service), part.instance.front());
    }
  }
}

void Siting::settle(const msg::ServiceRecord& service, const msg::Instance& instance) {
  settle({service.id, &spec_of(instance), &instance.gpus}, instance.member);
}

void Siting::settle(const Resident& resident, MemberId member) {
  residents_[member].push_back(resident);
  const Station& station = chart_.stations.at(member);
  if (resident.spec->port != 0 && station.known()) {
    ports_[{host_of(station.record()), resident.spec->port}].push_back(resident.service);
  }
}

void Siting::pencil_in(const msg::ServiceRecord& service, MemberId member, ServiceCards cards) {
  const Pencilled& entry = pencilled_[service.id] = {member, std::move(cards)};
  settle({service.id, &spec_of(service), &entry.cards}, member);
  quotas_.add(service.id, charge_of(spec_of(service), entry.cards, member));
}

MemberId Siting::site_of(const msg::ServiceRecord& service) const {
  const auto found = pencilled_.find(service.id);
  return found == pencilled_.end() ? member_of(service) : found->second.member;
}

Party Siting::group_of(const msg::ServiceRecord& service) const {
  const auto found = groups_.find(spec_of(service).group);
  return found == groups_.end() || !includes(found->second, service.id) ? Party{&service}
                                                                        : found->second;
}

Party Siting::party_of(const msg::ServiceRecord& service) const {
  Party party = group_of(service);
  std::erase_if(party, [&](const auto* one) { return member_of(*one) != member_of(service); });
  return party;
}

std::size_t Siting::moves_at(MemberId member) const {
  const auto found = moves_.find(member);
  return found == moves_.end() ? 0 : found->second;
}

std::optional<std::string> Siting::objection(const msg::ServiceRecord& service,
                                             const Station& station, Prospect& site) {
  const msg::ServiceSpec& spec = spec_of(service);
  const MemberId member = station.record().id;
  const bool here = member_of(service) == member || stays_on(service, member);
  Demand demand = demand_of(spec);
  if (service.pinned_to != MemberId::none && service.pinned_to != member && !here) {
    return fmt::format("{} is pinned to {}", spec.name, chart_.name(service.pinned_to));
  }
  if (service.instance.empty() && starts_as_deployed(service) &&
      service.pinned_to == MemberId::none) {
    demand.names = work_of(spec).on;
  }
  if (std::string why = why_forbidden(chart_.policy, tenant_of(work_of(spec)), station.record());
      !why.empty()) {
    return why;
  }
  std::optional<msg::MemberView> open;
  if (here && station.record().mode != msg::Mode::open) {
    open.emplace(station.view).record.front().mode = msg::Mode::open;
  }
  const msg::MemberView& view = open ? *open : station.view;
  if (const Filter* filter = first_rejection(demand, view)) {
    std::string why = filter->why(demand, view);
    site.unheard = why == "joining" && station.record().incarnation != 0;
    return why;
  }
  if (!station.ready()) {
    site.unheard = true;
    return "has not yet checked in with the leader";
  }
  if (station.silence >= service_settings.fence) return "does not answer";
  if (station.checkin.leaving) return "is stopping";
  if (!selections_.selects(demand.select, view)) {
    return why_not_selected(demand.select, view, &chart_.names);
  }
  for (const msg::Ban& ban : service.bans) {
    if (ban.member != member) continue;
    site.banned = true;
    return fmt::format("{} {}: {}", spec.name,
                       ban.unsupported ? "cannot run there" : "has lately failed there", ban.why);
  }
  const auto users = ports_.find({host_of(station.record()), spec.port});
  for (const ServiceId other : users == ports_.end() ? std::vector<ServiceId>{} : users->second) {
    if (other == service.id) continue;
    return fmt::format("{} has port {} on that host", name_of(chart_.table.services.at(other)),
                       spec.port);
  }
  return std::nullopt;
}

std::optional<std::string> Siting::lack_of_room(const Party& party, const Station& station) const {
  Resources used;
  std::size_t count = party.size();
  const auto residents = residents_.find(station.record().id);
  for (const Resident& resident :
       residents == residents_.end() ? std::vector<Resident>{} : residents->second) {
    if (includes(party, resident.service)) continue;
    used.add({work_of(*resident.spec).cpus, work_of(*resident.spec).mem_bytes}, 1);
    ++count;
  }
  if (count > service_limits::services_on_a_member) {
    return fmt::format("is at the limit of {} services", service_limits::services_on_a_member);
  }
  Resources need;
  std::int64_t arriving_bytes = 0;
  for (const msg::ServiceRecord* service : party) {
    need.add(demand_of(spec_of(*service)).slot, 1);
    const msg::InstanceReport* report = chart_.report(*service);
    if (report != nullptr && is_native(spec_of(*service)) &&
        member_of(*service) != station.record().id) {
      arriving_bytes += std::max<std::int64_t>(report->view_bytes, 0);
    }
  }
  const Resources capacity = capacity_of(station.record());
  if (slots_that_fit(capacity, used, need) == 0) {
    return fmt::format("other services reserve {} of its {} CPUs and {} of its {}", used.cpus,
                       capacity.cpus, format_size(used.mem_bytes), format_size(capacity.mem_bytes));
  }
  for (const msg::Load& load : station.view.load) {
    if (load.mem_free_bytes < 0 || load.mem_free_bytes >= arriving_bytes) continue;
    return fmt::format("the view takes {}, and it has {} of memory free",
                       format_size(static_cast<std::uint64_t>(arriving_bytes)),
                       format_size(static_cast<std::uint64_t>(load.mem_free_bytes)));
  }
  const auto cards = cards_for(party, station.record().id);
  return cards ? over_quota(party, *cards, station.record().id) : cards.error().message;
}

std::optional<std::string> Siting::over_quota(const Party& party,
                                              const std::vector<ServiceCards>& cards,
                                              MemberId member) const {
  std::map<ServiceId, msg::ServiceCharge> wanted;
  for (std::size_t at = 0; at < party.size(); ++at) {
    wanted[party[at]->id] = charge_of(spec_of(*party[at]), cards[at], member);
  }
  std::string why = quotas_.obstacle(wanted);
  return why.empty() ? std::nullopt : std::optional{std::move(why)};
}

Result<std::vector<ServiceCards>> Siting::cards_for(const Party& party, MemberId member) const {
  CardShares booked;
  if (const auto residents = residents_.find(member); residents != residents_.end()) {
    for (const Resident& resident : residents->second) {
      if (includes(party, resident.service)) continue;
      for (const msg::ServiceCard& card : *resident.cards) booked[card.device] += card.millis;
    }
  }
  return choose_cards(party, chart_.stations.at(member).view, std::move(booked));
}

/// A member where it has not been measured counts as an average one.
double Siting::performance(const Party& party, MemberId member) const {
  double total = 0;
  for (const msg::ServiceRecord* service : party) {
    const auto& measured = chart_.watches.at(service->id).measured;
    const bool steps = std::any_of(measured.begin(), measured.end(), [](const auto& entry) {
      return entry.second.performance.step_us > 0;
    });
    double best = 0;
    double sum = 0;
    double count = 0;
    std::optional<double> own;
    for (const auto& [where, one] : measured) {
      const double time = time_of(one.performance, steps);
      if (time <= 0) continue;
      best = count == 0 ? time : std::min(best, time);
      sum += time;
      ++count;
      if (where == member) own = time;
    }
    total += performance_score(own.value_or(sum / std::max(count, 1.0)), best);
  }
  return total / static_cast<double>(party.size());
}

std::optional<double> Siting::nearness(const Party& party, const Station& station) const {
  double total = 0;
  double count = 0;
  for (const auto& [id, channel] : chart_.table.channels) {
    if (includes(party, channel.from) == includes(party, channel.to)) continue;
    const ServiceId peer = includes(party, channel.from) ? channel.to : channel.from;
    const auto other = chart_.stations.find(site_of(chart_.table.services.at(peer)));
    if (other == chart_.stations.end() || !other->second.known()) continue;
    total += nearness_score(station.view, other->second.view);
    ++count;
  }
  return count == 0 ? std::nullopt : std::optional{total / count};
}

std::vector<msg::ScoreTerm> Siting::terms(const Party& party, const Station& station) const {
  const MemberId member = station.record().id;
  double more_cpus = 0;
  bool returns = false;
  for (const msg::ServiceRecord* service : party) {
    const auto& measured = chart_.watches.at(service->id).measured;
    const auto present = measured.find(member_of(*service));
    if (present != measured.end() && present->first != member) {
      more_cpus += std::max(present->second.performance.cpus, 0.0);
    }
    const auto& homes = service->homes;
    returns |= service->instance.empty() ? service->prefer == member
                                         : is_banned_at_home(*service) && homes.size() >= 2 &&
                                               homes[homes.size() - 2].member() == member;
  }
  std::size_t others = 0;
  double mates = 0;
  const Party group = group_of(*party.front());
  if (const auto residents = residents_.find(member); residents != residents_.end()) {
    for (const Resident& resident : residents->second) {
      if (includes(party, resident.service)) continue;
      ++others;
      mates += includes(group, resident.service) ? 1 : 0;
    }
  }
  std::vector<msg::ScoreTerm> all{
      {.name = "headroom", .value = headroom_score(station.view, more_cpus)},
      {.name = "performance", .value = performance(party, member)},
      {.name = "spread", .value = spread_score(others)}};
  if (const auto near = nearness(party, station))
    all.push_back({.name = "nearness", .value = *near});
  if (mates > 0) all.push_back({.name = "group", .value = group_weight * mates});
  if (owner_is_busy(station.view)) all.push_back({.name = "owner busy", .value = busy_weight});
  if (returns) all.push_back({.name = "return", .value = return_weight});
  return all;
}

Prospect Siting::judge(const Party& party, MemberId member) {
  Prospect site{.verdict = {.member = member}};
  const auto found = chart_.stations.find(member);
  if (found == chart_.stations.end() || !found->second.known()) {
    site.verdict.why = "is not in the fleet";
    return site;
  }
  const Station& station = found->second;
  std::optional<std::string> why;
  for (const msg::ServiceRecord* service : party) {
    if (!why) why = objection(*service, station, site);
  }
  if (!why) why = lack_of_room(party, station);
  if (why) {
    site.verdict.why = std::move(*why);
    return site;
  }
  site.verdict.eligible = true;
  site.verdict.terms = terms(party, station);
  for (const msg::ScoreTerm& term : site.verdict.terms) site.verdict.score += term.value;
  return site;
}

std::vector<Prospect> Siting::judge_all(const Party& party) {
  std::vector<Prospect> sites;
  for (const auto& [member, station] : chart_.stations) {
    if (station.known()) sites.push_back(judge(party, member));
  }
  std::stable_sort(sites.begin(), sites.end(), [](const Prospect& one, const Prospect& other) {
    return std::tuple{one.verdict.eligible, one.verdict.score, one.banned} >
           std::tuple{other.verdict.eligible, other.verdict.score, other.banned};
  });
  return sites;
}

std::string Siting::reasons(const std::vector<Prospect>& sites) const {
  std::string text;
  for (std::size_t at = 0; at < std::min(sites.size(), listed_reasons); ++at) {
    text += fmt::format("{}{}: {}", at == 0 ? "" : "; ", chart_.name(sites[at].verdict.member),
                        sites[at].verdict.why);
  }
  if (sites.size() > listed_reasons) {
    text += fmt::format("; and {} more", sites.size() - listed_reasons);
  }
  return text.empty() ? "there is no other member" : text;
}

}  // namespace mesh
