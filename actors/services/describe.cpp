// Says what state a service is in, and why.
#include <algorithm>

#include "services/lockstep_sets.hpp"
#include "services/settings.hpp"

namespace mesh {
namespace {

using State = msg::ServiceState;

std::pair<State, std::string> state_by(const msg::InstanceReport& report,
                                       const msg::Instance& instance, bool granted) {
  const auto unless_said = [&](const std::string& why) {
    return report.why.empty() ? why : report.why;
  };
  const std::uint16_t port = spec_of(instance).port;
  switch (report.phase) {
    case msg::Phase::running:
      return {State::running, report.why};
    case msg::Phase::failing:
    case msg::Phase::ended:
      return {report.why.empty() ? State::starting : State::failed, report.why};
    case msg::Phase::held:
      // A checkpoint holds it for a moment, and says nothing.
      return {report.why.empty() ? State::running : State::starting, report.why};
    case msg::Phase::ready:
      return {State::starting,
              unless_said(port == 0 ? "" : fmt::format("nothing listens on port {} yet", port))};
    default:
      if (granted) return {State::starting, report.why};
      return {State::starting,
              unless_said(fmt::format("waits for jobs' items to leave the {} that it needs",
                                      instance.gpus.empty() ? "room" : "GPU and the room"))};
  }
}

std::pair<State, std::string> state_of(const Chart& chart, const msg::ServiceRecord& service) {
  const Watch& watch = chart.watches.at(service.id);
  const msg::Instance* instance = instance_of(service);
  if (instance == nullptr) {
    if (watch.obstacle.empty()) return {State::pending, "it is about to be placed"};
    return {service.bans.empty() ? State::pending : State::failed, watch.obstacle};
  }
  if (chart.stations.at(instance->member).lost()) {
    return {State::pending, watch.obstacle.empty() ? "its member was lost" : watch.obstacle};
  }
  const msg::InstanceReport* report = chart.report(service);
  if (report == nullptr) {
    return {State::starting,
            watch.obstacle.empty() ? "its member has not reported on it yet" : watch.obstacle};
  }
  const bool overdrawn = chart.overdrawn.contains(instance->id) && !chart.is_granted(*instance);
  auto found = state_by(*report, *instance, chart.is_granted(*instance));
  if (overdrawn && report->phase < msg::Phase::ready && report->why.empty()) {
    found.second = ServiceQuotas(chart).why_waiting(service.id, *instance);
  }
  if (found.second.empty()) found.second = watch.obstacle;
  return found;
}

/// What keeps the copy on a move's target from being loaded, as the end of a sentence.
std::string arrival_wait(const Chart& chart, const msg::ServiceRecord& service) {
  for (const msg::MovePart& part : chart.table.moves.at(service.move).parts) {
    const msg::Instance& instance = part.instance.front();
    if (chart.overdrawn.contains(instance.id) && !chart.is_granted(instance)) {
      return "; " + ServiceQuotas(chart).why_waiting(part.service, instance);
    }
  }
  return "";
}

/// A lockstep group's checkpoint has the holders of its rank's that has fewest; among equals, of
/// one that a drain has to wait for.
void describe_checkpoint(const Chart& chart, const msg::ServiceRecord& service,
                         msg::ServiceView& view) {
  if (service.checkpoint.empty()) return;
  const auto safety = [&](const std::vector<MemberId>& holders) {
    return std::pair{holders.size(), std::ranges::count_if(holders, [&](MemberId holder) {
                       return chart.stations.at(holder).record().mode != msg::Mode::draining;
                     })};
  };
  for (const msg::ServiceRecord* rank : chart.table.ranks_of(service)) {
    std::vector<MemberId> holders = chart.holders_of(rank->checkpoint.at(0));
    if (rank == &service || safety(holders) < safety(view.checkpoint_holders)) {
      view.checkpoint_holders = std::move(holders);
    }
  }
  view.checkpoint_copies = static_cast<std::uint32_t>(view.checkpoint_holders.size());
  if (view.checkpoint_copies > 0) return;
  view.lost_state =
      "STORED VIEW LOST: every member that held it has been removed, so a start from it is empty";
}

void describe_rank(const Chart& chart, const msg::ServiceRecord& rank,
                   msg::LockstepRankView& view) {
  if (rank.instance.empty()) return;
  auto [state, why] = state_of(chart, rank);
  if (view.state == State::running || view.state == State::starting) view.state = state;
  view.why = std::move(why);
  const msg::LockstepSeat& seat = rank.instance.front().seat.at(0);
  view.steps = seat.steps;
  const auto& measured = chart.watches.at(rank.id).measured;
  if (const auto here = measured.find(view.member); here != measured.end()) {
    view.step_us = here->second.performance.step_us;
  }
  const msg::InstanceReport* report = chart.report(rank);
  if (report == nullptr) return;
  view.steps = std::max(view.steps, report->steps);
  const auto awaited = static_cast<std::size_t>(report->awaited);
  if (view.why.empty() && awaited < seat.peers.size()) {
    view.why =
        fmt::format("waits for rank {}, on {}", awaited, chart.name(seat.peers[awaited].member()));
  }
}

/// The group is as its worst rank is, and one that only waits for another is not to blame.
void describe_ranks(const Chart& chart, const msg::ServiceRecord& head, msg::ServiceView& view) {
  const Party ranks = chart.table.ranks_of(head);
  std::vector<msg::LockstepRankView>& shown = view.lockstep.at(0).ranks;
  std::int64_t view_bytes = 0;
  for (std::size_t at = 0; at < ranks.size(); ++at) {
    describe_rank(chart, *ranks[at], shown[at]);
    const msg::InstanceReport* report = chart.report(*ranks[at]);
    const bool is_known = view_bytes >= 0 && report != nullptr && report->view_bytes >= 0;
    view_bytes = is_known ? view_bytes + report->view_bytes : -1;
  }
  if (view_bytes >= 0) view.view_bytes = view_bytes;
  if (!chart.table.is_placed(head)) {
    std::tie(view.state, view.why) = state_of(chart, head);
    return;
  }
  const auto badness = [](const msg::LockstepRankView& rank) {
    return std::tuple{rank.state == State::failed,
                      rank.state == State::pending && !rank.why.empty(),
                      !rank.why.empty() && !rank.why.starts_with("waits for rank"),
                      rank.state == State::starting, !rank.why.empty()};
  };
  const auto worst = std::max_element(shown.begin(), shown.end(), [&](auto& one, auto& other) {
    return badness(one) < badness(other);
  });
  if (view.state == State::running || view.state == State::starting) {
    const auto is_starting = [](const auto& rank) { return rank.state == State::starting; };
    const bool starts =
        worst->state == State::running && std::any_of(shown.begin(), shown.end(), is_starting);
    view.state = starts ? State::starting : worst->state;
  }
  if (worst->why.empty()) return;
  view.why +=
      fmt::format("{}rank {}: {}", view.why.empty() ? "" : "; ", worst - shown.begin(), worst->why);
}

void add_detail(const Chart& chart, const msg::ServiceRecord& service, Instant now,
                msg::ServiceView& view) {
  Siting siting(chart);
  const Party party = service.instance.empty() ? Party{&service} : siting.party_of(service);
  std::vector<Prospect> sites =
      is_rank(service) ? LockstepSets(chart, siting, service).sites() : siting.judge_all(party);
  for (Prospect& site : sites) view.verdicts.push_back(std::move(site.verdict));
  std::map<MemberId, Measured> latest;
  for (const msg::ServiceRecord* rank : chart.table.ranks_of(service)) {
    for (const auto& [member, measured] : chart.watches.at(rank->id).measured) {
      if (measured.at >= latest[member].at) latest[member] = measured;
    }
  }
  for (const auto& [member, measured] : latest) {
    if (now < measured.at + service_settings.performance_memory) {
      view.performance.push_back(measured.performance);
    }
  }
}

}  // namespace

void describe(const Chart& chart, bool detail, Instant now, msg::ServiceView& view) {
  const msg::ServiceRecord* service = chart.table.find(view.id);
  if (service == nullptr) return;
  // The chart has had all the news that the book had when it made the view, and may have more.
  view = view_of(chart.table, *service, detail);
  describe_checkpoint(chart, *service, view);
  if (view.state == State::stopped) return;
  if (is_rank(*service)) {
    describe_ranks(chart, *service, view);
  } else if (view.state != State::moving) {
    const auto [state, why] = state_of(chart, *service);
    if (view.state != State::stopping) view.state = state;
    view.why = why;
  } else if (service->move != MoveId::none) {
    view.why += arrival_wait(chart, *service);
  }
  if (const msg::InstanceReport* report = chart.report(*service);
      report != nullptr && !is_rank(*service)) {
    view.restarts = report->restarts;
    if (report->view_bytes >= 0) view.view_bytes = report->view_bytes;
  }
  if (detail) add_detail(chart, *service, now, view);
}

}  // namespace mesh
