// Says what state a service is in, and why.
#include "services/settings.hpp"
#include "services/siting.hpp"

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

}  // namespace

void describe(const Chart& chart, bool detail, Instant now, msg::ServiceView& view) {
  const msg::ServiceRecord* service = chart.table.find(view.id);
  if (service == nullptr) return;
  // The chart has had all the news that the book had when it made the view, and may have more.
  view = view_of(chart.table, *service, detail);
  std::erase_if(view.checkpoint_holders, [&](MemberId holder) { return !chart.is_member(holder); });
  view.checkpoint_copies = static_cast<std::uint32_t>(view.checkpoint_holders.size());
  if (!service->checkpoint.empty() && view.checkpoint_copies == 0) {
    view.lost_state =
        "STORED VIEW LOST: every member that held it has been removed, so a start from it is empty";
  }
  if (view.state == State::stopped) return;
  if (view.state != State::moving) {
    const auto [state, why] = state_of(chart, *service);
    if (view.state != State::stopping) view.state = state;
    view.why = why;
  } else if (service->move != MoveId::none) {
    view.why += arrival_wait(chart, *service);
  }
  if (const msg::InstanceReport* report = chart.report(*service)) {
    view.restarts = report->restarts;
    if (report->view_bytes >= 0) view.view_bytes = report->view_bytes;
  }
  if (!detail) return;
  Siting siting(chart);
  const Party party = service->instance.empty() ? Party{service} : siting.party_of(*service);
  for (Prospect& site : siting.judge_all(party)) view.verdicts.push_back(std::move(site.verdict));
  for (const auto& [member, measured] : chart.watches.at(view.id).measured) {
    if (now < measured.at + service_settings.performance_memory) {
      view.performance.push_back(measured.performance);
    }
  }
}

}  // namespace mesh
