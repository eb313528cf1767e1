// Places services, does what clients have asked, and moves those that may not stay where they are.
#include <algorithm>

#include "policy/service_score.hpp"
#include "services/pass.hpp"
#include "services/settings.hpp"

namespace mesh {
namespace {

bool has_eligible(const std::vector<Prospect>& sites) {
  return !sites.empty() && sites.front().verdict.eligible;
}

bool any_unheard(const std::vector<Prospect>& sites) {
  return std::any_of(sites.begin(), sites.end(), [](const Prospect& site) { return site.unheard; });
}

std::string scored(const msg::Verdict& verdict) {
  std::string terms;
  for (const msg::ScoreTerm& term : verdict.terms) {
    terms += fmt::format("{}{} {:.2f}", terms.empty() ? "" : ", ", term.name, term.value);
  }
  return fmt::format("score {:.2f} ({})", verdict.score, terms);
}

}  // namespace

void Pass::place(const msg::ServiceRecord& service) {
  const bool follows_others = siting_.pencilled() > 0;
  const bool may_place =
      follows_others ? siting_.pencilled() < service_settings.placements_in_a_pass : may_place_;
  if (!may_place || now_ < watch(service).retry_at) return;
  // Where it can, it goes where those of its group that have no place yet could follow.
  Party waiting = siting_.group_of(service);
  std::erase_if(waiting, [&](const auto* one) { return siting_.site_of(*one) != MemberId::none; });
  std::vector<Prospect> sites = siting_.judge_all(waiting);
  if (!has_eligible(sites) && waiting.size() > 1) sites = siting_.judge_all({&service});
  if (has_eligible(sites)) {
    const msg::Verdict& best = sites.front().verdict;
    watch(service).obstacle.clear();
    // It fits by itself wherever it fits with the others.
    const auto cards = siting_.cards_for({&service}, best.member);
    decide(service, msg::PlaceService{
                        .service = service.id,
                        .member = best.member,
                        .session = station(best.member).checkin.session,
                        .why = fmt::format("on {}, {}", chart_.name(best.member), scored(best)),
                        .gpus = cards->front()});
    decided_.back().places = true;
    may_place_ = false;
    siting_.pencil_in(service, best.member, cards->front());
    return;
  }
  // Only what has been committed is a reason to give up.
  if (follows_others) return;
  watch(service).obstacle = "no member can take it: " + siting_.reasons(sites);
  const bool hopeless =
      service.errand != msg::Errand::deploy ||
      std::any_of(sites.begin(), sites.end(), [](auto& one) { return one.banned; });
  if (service.errand != msg::Errand::none && hopeless && !any_unheard(sites)) {
    end_errand(service, watch(service).obstacle);
  }
}

void Pass::run_errand(const msg::ServiceRecord& service, const msg::InstanceReport& report) {
  const MemberId here = member_of(service);
  if (service.errand == msg::Errand::move && service.errand_member != here) {
    move_as_asked(service, service.errand_member, "as asked");
    return;
  }
  const Party group = siting_.group_of(service);
  if (service.errand == msg::Errand::reform &&
      std::any_of(group.begin(), group.end(), [&](auto* one) { return member_of(*one) != here; })) {
    reform_as_asked(service);
    return;
  }
  if (service.errand == msg::Errand::deploy) {
    const Prospect site = siting_.judge({&service}, here);
    const msg::Instance& instance = service.instance.front();
    // What has just been placed is not judged again: its own load may have made it fail --select.
    const bool misplaced = !site.verdict.eligible && raw(instance.id) < service.ticket;
    if (!same_content(spec_of(service), spec_of(instance)) || misplaced) {
      redeploy(service, site);
      return;
    }
  }
  if (report.phase == msg::Phase::running) {
    end_errand(service, {});
  } else if (report.phase == msg::Phase::failing) {
    end_errand(service, fmt::format("on {}, {}; see `mesh logs {} --stderr`", chart_.name(here),
                                    report.why, name_of(service)));
  }
}

void Pass::redeploy(const msg::ServiceRecord& service, const Prospect& here) {
  if (here.verdict.eligible) {
    begin_move({&service}, member_of(service), "to new content");
    return;
  }
  const Party party = siting_.party_of(service);
  const std::vector<Prospect> sites = siting_.judge_all(party);
  if (any_unheard(sites)) return;
  if (has_eligible(sites)) {
    begin_move(party, sites.front().verdict.member, here.verdict.why);
  } else {
    end_errand(service, fmt::format("no member can take it: {}; what ran before goes on",
                                    siting_.reasons(sites)));
  }
}

void Pass::move_as_asked(const msg::ServiceRecord& service, MemberId target,
                         const std::string& why) {
  const Party party = siting_.party_of(service);
  const Prospect site = siting_.judge(party, target);
  if (site.verdict.eligible) {
    begin_move(party, target, why);
  } else if (!site.unheard) {
    end_errand(service,
               fmt::format("it cannot move to {}: {}", chart_.name(target), site.verdict.why));
  }
}

std::vector<Prospect> Pass::meeting_places(const Party& group) {
  std::vector<Prospect> sites = siting_.judge_all(group);
  // Its own member passes for a service that is pinned elsewhere, or is on a draining one.
  for (Prospect& site : sites) {
    const MemberId member = site.verdict.member;
    if (station(member).record().mode != msg::Mode::draining) continue;
    site.verdict = {.member = member, .why = "draining"};
  }
  const auto merit = [&](const Prospect& site) {
    const MemberId member = site.verdict.member;
    const auto there = std::count_if(group.begin(), group.end(),
                                     [&](const auto* one) { return member_of(*one) == member; });
    return std::tuple{site.verdict.eligible, !owner_is_busy(station(member).view), there};
  };
  std::stable_sort(sites.begin(), sites.end(), [&](const Prospect& one, const Prospect& other) {
    return merit(one) > merit(other);
  });
  return sites;
}

void Pass::reform_as_asked(const msg::ServiceRecord& service) {
  const Party group = siting_.group_of(service);
  const auto is_unsettled = [&](const msg::ServiceRecord* one) {
    return one->move != MoveId::none || watch(*one).deciding;
  };
  if (std::any_of(group.begin(), group.end(), is_unsettled)) return;
  for (const msg::ServiceRecord* one : group) {
    if (one->errand == msg::Errand::reform || member_of(*one) == member_of(service)) continue;
    end_errand(service, fmt::format("{} has not joined it", name_of(*one)));
    return;
  }
  const std::vector<Prospect> sites = meeting_places(group);
  if (any_unheard(sites)) return;
  if (!has_eligible(sites)) {
    end_errand(service, "no member can take the whole group: " + siting_.reasons(sites));
  } else if (sites.front().verdict.member != member_of(service)) {
    move_as_asked(service, sites.front().verdict.member, "to join its group, as asked");
  }
}

void Pass::move_if_forced(const msg::ServiceRecord& service) {
  const MemberId here = member_of(service);
  const Station& home = station(here);
  if (service.errand == msg::Errand::none && now_ >= watch(service).retry_at &&
      !same_content(spec_of(service), spec_of(service.instance.front()))) {
    begin_move({&service}, here, "back to its previous content");
  } else if (service.pinned_to != MemberId::none && service.pinned_to != here) {
    move_to_best(siting_.party_of(service), "to where it is pinned", false);
  } else if (is_banned_at_home(service)) {
    move_to_best(siting_.party_of(service), "it cannot start on " + chart_.name(here), false);
  } else if (const std::string why =
                 why_forbidden(chart_.policy, tenant_of(work_of(spec_of(service))), home.record());
             !why.empty()) {
    move_to_best(siting_.party_of(service), fmt::format("{}: {}", chart_.name(here), why), false);
  } else if (home.record().mode == msg::Mode::draining) {
    move_to_best(siting_.party_of(service), chart_.name(here) + " is draining", false);
  } else if (owner_is_busy(home.view) && !chart_.table.scheduler.paused &&
             now_ >= watch(service).placed_at + service_settings.settling) {
    const Party party = siting_.party_of(service);
    if (moves_freely(party))
      move_to_best(party, chart_.name(here) + " is wanted by its owner", true);
  }
}

void Pass::move_to_best(const Party& party, const std::string& why, bool spare_busy) {
  const MemberId here = member_of(*party.front());
  std::vector<Prospect> sites = siting_.judge_all(party);
  std::erase_if(sites, [&](const Prospect& site) { return site.verdict.member == here; });
  for (Prospect& site : sites) {
    const msg::MemberView& view = station(site.verdict.member).view;
    if (!spare_busy || !site.verdict.eligible || (load_is_known(view) && !owner_is_busy(view)))
      continue;
    site.verdict = {.member = site.verdict.member,
                    .why = owner_is_busy(view) ? "wanted by its owner" : "its load is unknown"};
  }
  std::stable_partition(sites.begin(), sites.end(),
                        [](const Prospect& site) { return site.verdict.eligible; });
  if (!has_eligible(sites)) {
    for (const msg::ServiceRecord* service : party) {
      watch(*service).obstacle =
          fmt::format("it should move ({}), and cannot: {}", why, siting_.reasons(sites));
    }
    return;
  }
  const msg::Verdict& best = sites.front().verdict;
  const bool held_back = std::any_of(party.begin(), party.end(), [&](const auto* one) {
    return now_ < watch(*one).retry_at ||
           (one->errand != msg::Errand::none && !only_awaits_start(*one));
  });
  if (held_back) return;
  begin_move(party, best.member, fmt::format("{}; {}", why, scored(best)));
}

bool Pass::can_begin_move(const Party& party, MemberId target) const {
  const MemberId source = member_of(*party.front());
  const auto is_ready = [&](const msg::ServiceRecord* service) {
    const msg::InstanceReport* report = chart_.report(*service);
    return report != nullptr && report->phase >= msg::Phase::ready &&
           report->phase != msg::Phase::ended && service->move == MoveId::none &&
           !gives_up_view(*service) && !watch(*service).deciding &&
           service->instance.front().session == station(source).checkin.session;
  };
  return may_place_ && station(source).ready() && !station(source).lost() &&
         !station(source).checkin.leaving && std::all_of(party.begin(), party.end(), is_ready) &&
         siting_.moves_at(source) < service_settings.moves_at_a_member &&
         siting_.moves_at(target) < service_settings.moves_at_a_member;
}

void Pass::begin_move(const Party& party, MemberId target, const std::string& why) {
  if (!can_begin_move(party, target)) return;
  const auto cards = siting_.cards_for(party, target);
  if (!cards) {
    watch(*party.front()).obstacle = "it cannot be started anew: " + cards.error().message;
    return;
  }
  const MemberId source = member_of(*party.front());
  msg::BeginMove move{
      .target = target,
      .session = station(target).checkin.session,
      .why = source == target
                 ? fmt::format("on {}, {}", chart_.name(source), why)
                 : fmt::format("from {} to {}: {}", chart_.name(source), chart_.name(target), why)};
  for (const msg::ServiceRecord* service : party) {
    move.services.push_back(service->id);
    move.instances.push_back(service->instance.front().id);
    watch(*service).deciding = true;
  }
  for (const ServiceCards& own : *cards) move.cards.push_back({.gpus = own});
  decided_.push_back({.command = move, .services = move.services, .places = true});
  may_place_ = false;
}

}  // namespace mesh
