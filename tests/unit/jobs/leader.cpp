// Plays the fleet and the job book to a dispatcher.
#include "leader.hpp"

namespace mesh::test {

Leader::Leader(const std::vector<std::uint32_t>& cpus, const std::vector<msg::JobOpened>& inherited,
               bool reserves) {
  for (const std::uint32_t count : cpus) {
    const MemberId id{fleet.members.size() + 1};
    const msg::Host host{.cpus = count, .mem_bytes = 1000};
    fleet.members.push_back({.record = {{.id = id, .incarnation = 1, .host = {host}}},
                             .presence = msg::Presence::alive,
                             .actor = raw(id),
                             .incarnation = 1});
  }
  stage.give(msg::DispatcherStart{.term = term});
  stage.give(msg::JobsKnown{.term = term, .jobs = inherited});
  if (reserves) stage.give(msg::Reserve{}, local(Role::scheduler));
  show_fleet();
  if (!inherited.empty()) return;
  for (const auto& member : fleet.members) answer_roll(member.record.front().id);
}

msg::JobOpened Leader::job_of(JobId id, std::uint64_t items, msg::JobSpec spec) {
  spec.command = {"true"};
  return {.job = id,
          .spec = encode(spec).copy(),
          .opened_ms = Stage::start_wall_ms,
          .items = {{Range{0, items}, 1}}};
}

void Leader::open(JobId id, std::uint64_t items, const msg::JobSpec& spec) {
  stage.give(job_of(id, items, spec));
  stage.pass();
}

void Leader::show_fleet() {
  stage.give(fleet);
  stage.pass();
}

void Leader::answer_roll(MemberId member, const std::vector<msg::LeaseState>& leases) {
  for (const auto& call : stage.take_all<msg::RollCall>()) rolls_[call.to.member] = call->roll;
  stage.give(msg::Holdings{.term = term, .session = 1, .roll = rolls_.at(member), .leases = leases},
             remote(member, Role::executor));
  stage.pass();
}

std::vector<msg::Grant> Leader::grants(MemberId member) {
  for (const auto& start : stage.take_all<msg::LeaseStart>()) {
    for (const auto& grant : start->grant) grants_[start->holder].push_back(grant);
  }
  return std::exchange(grants_[member], {});
}

msg::LeaseState Leader::state_of(const msg::Grant& grant) {
  return {.lease = grant.lease,
          .job = grant.job,
          .attempt = grant.attempt,
          .slots = grant.slots,
          .left = RangeSet{grant.items}.count()};
}

void Leader::say(MemberId member, const msg::LeaseState& state) {
  stage.give(msg::Holdings{.term = term, .session = 1, .leases = {state}},
             remote(member, Role::executor));
  stage.pass();
}

void Leader::start(MemberId member, const msg::Grant& grant, Duration busy) {
  msg::LeaseState state = state_of(grant);
  state.running = {grant.items.front().first()};
  state.busy_ns = static_cast<std::uint64_t>(busy.count());
  say(member, state);
}

void Leader::finish(MemberId member, const msg::Grant& grant, Duration busy) {
  msg::LeaseState state = state_of(grant);
  state.done = std::exchange(state.left, 0);
  state.busy_ns = static_cast<std::uint64_t>(busy.count());
  state.last_report = ++last_report_;
  say(member, state);
  stage.give(msg::JobAdvanced{
      .job = grant.job, .lease = grant.lease, .member = member, .settled = grant.items});
  stage.give(msg::Reporter{.member = member, .session = 1, .serial = last_report_});
  stage.pass();
}

msg::JobView Leader::describe(JobId id) {
  stage.give(msg::DescribeJobs{.jobs = {{.id = id}}, .detail = true});
  return stage.take<msg::JobViews>()->jobs.at(0);
}

}  // namespace mesh::test
