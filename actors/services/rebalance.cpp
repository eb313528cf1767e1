// Moves that nobody has asked for. Each needs a gain that lasts and is worth its cost, and a
// service that has moved is left alone for a while, so nothing flaps.
#include <algorithm>

#include "policy/service_score.hpp"
#include "services/pass.hpp"
#include "services/settings.hpp"

namespace mesh {
namespace {

/// Each is judged on every member, so this bounds a pass.
constexpr std::size_t services_in_a_pass = 64;
constexpr double gib = 1U << 30U;

}  // namespace

void Pass::rebalance(ServiceId& cursor) {
  const auto& services = chart_.table.services;
  auto place = services.upper_bound(cursor);
  for (std::size_t count = std::min(services.size(), services_in_a_pass); count > 0; --count) {
    if (place == services.end()) place = services.begin();
    const msg::ServiceRecord& service = (place++)->second;
    cursor = service.id;
    if (!service.lockstep.empty()) seek_better_set(service);
    if (is_rank(service) || service.instance.empty() || service.wanted != msg::Wanted::running)
      continue;
    const Party party = siting_.party_of(service);
    if (party.front() != &service) continue;
    if (chart_.table.scheduler.paused || !moves_freely(party)) {
      watch(service).gain_since.reset();
    } else if (party.size() == siting_.group_of(service).size()) {
      seek_gain(party);
    } else {
      watch(service).gain_since.reset();
      autoreform(service);
    }
  }
}

bool Pass::moves_freely(const Party& party) const {
  return std::all_of(party.begin(), party.end(), [](const msg::ServiceRecord* service) {
    const msg::ServiceSpec& spec = spec_of(*service);
    return (is_native(spec) || spec.rebalance) && service->pinned_to == MemberId::none &&
           service->errand == msg::Errand::none && service->move == MoveId::none;
  });
}

bool Pass::is_quiet(MemberId member) const {
  return siting_.moves_at(member) == 0 && now_ >= station(member).settled_at;
}

void Pass::autoreform(const msg::ServiceRecord& service) {
  const Party group = siting_.group_of(service);
  const auto is_unsettled = [&](const msg::ServiceRecord* one) {
    return one->instance.empty() || one->move != MoveId::none || now_ < watch(*one).retry_at ||
           now_ < watch(*one).placed_at + service_settings.settling;
  };
  if (!chart_.table.scheduler.autoreform || std::any_of(group.begin(), group.end(), is_unsettled)) {
    return;
  }
  for (const Prospect& site : meeting_places(group)) {
    const MemberId target = site.verdict.member;
    if (site.unheard || !site.verdict.eligible || owner_is_busy(station(target).view)) return;
    const bool all_can_come = std::all_of(group.begin(), group.end(), [&](const auto* one) {
      return member_of(*one) == target || moves_freely({one});
    });
    if (!all_can_come) continue;
    if (target != member_of(service)) {
      begin_move(siting_.party_of(service), target, "to join its group");
    }
    return;
  }
}

void Pass::seek_gain(const Party& party) {
  const MemberId here = member_of(*party.front());
  Watch& own = watch(*party.front());
  const auto since = std::exchange(own.gain_since, std::nullopt);
  if (station(here).lost() || !load_is_known(station(here).view)) return;
  const Prospect present = siting_.judge(party, here);
  const std::vector<Prospect> sites = siting_.judge_all(party);
  const auto best = std::find_if(sites.begin(), sites.end(), [&](const Prospect& site) {
    const msg::MemberView& view = station(site.verdict.member).view;
    return site.verdict.eligible && site.verdict.member != here && load_is_known(view) &&
           !owner_is_busy(view);
  });
  if (present.unheard || best == sites.end()) return;
  double cost = service_settings.least_gain;
  bool cooling = false;
  for (const msg::ServiceRecord* service : party) {
    const msg::InstanceReport* report = chart_.report(*service);
    const double bytes = report == nullptr ? 0 : static_cast<double>(report->view_bytes);
    cost += service_settings.cost_per_gib * std::max(bytes, 0.0) / gib;
    cost += is_native(spec_of(*service)) ? 0 : service_settings.cost_of_restart;
    cooling |= now_ < watch(*service).placed_at + service_settings.cool_down ||
               now_ < watch(*service).retry_at;
  }
  const double gain = best->verdict.score - present.verdict.score;
  if (present.verdict.eligible && gain <= cost) return;
  if (!is_quiet(here) || !is_quiet(best->verdict.member)) return;
  own.gain_since = since.value_or(now_);
  if (cooling || now_ < since.value_or(now_) + service_settings.gain_lasts) return;
  begin_move(party, best->verdict.member,
             present.verdict.eligible
                 ? fmt::format("for a gain of {:.2f}, at a cost of {:.2f}", gain, cost)
                 : fmt::format("for a gain in fitness: {}", present.verdict.why));
}

}  // namespace mesh
