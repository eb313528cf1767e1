// Plays the ranks of a lockstep group for a scheduler.
#include "lockstep.hpp"

#include <algorithm>

namespace mesh::test {

msg::ServiceSpec lockstep(const std::string& hash) {
  msg::ServiceSpec spec = program("s", hash);
  spec.members = {"ann", "bob"};
  return spec;
}

msg::ServiceSpec sized(std::uint32_t size) {
  msg::ServiceSpec spec = program("s");
  spec.group_size = size;
  return spec;
}

void Lockstep::deploy(const msg::ServiceSpec& spec, bool fresh) {
  REQUIRE(
      commit(msg::DeployServices{.services = {spec}, .fresh = fresh}).is<msg::ServiceTickets>());
  all_obey();
}

void Lockstep::all_obey() {
  for (const auto& [member, one] : fleet) {
    if (one.presence == msg::Presence::alive) obey(member);
  }
}

void Lockstep::store(MemberId member, std::uint64_t steps, bool final) {
  msg::InstanceReport& report = checkins[member].instances.at(0);
  report.phase = final ? msg::Phase::ended : msg::Phase::running;
  report.halted = final;
  report.stored = {{.instance = report.instance,
                    .serial = steps,
                    .hash = fmt::format("{} at {}", raw(member), steps),
                    .holders = {ann, bob, cat},
                    .final = final,
                    .steps = steps}};
  check_in(member);
}

void Lockstep::stop_at(std::uint64_t steps) {
  for (const MemberId member : placed()) {
    REQUIRE(assignment(member).duty == msg::Duty::retire);
    store(member, steps, true);
  }
  all_obey();
}

void Lockstep::give_up() {
  for (const MemberId member : placed()) {
    REQUIRE(assignment(member).duty == msg::Duty::purge);
    checkins[member].instances.at(0).phase = msg::Phase::ended;
    check_in(member);
  }
}

void Lockstep::fail_to_start(MemberId member, msg::Trouble trouble) {
  const auto end_untouched = [&](MemberId home, msg::Trouble own) {
    checkins[home].instances = {{.instance = assignment(home).instance.at(0).id,
                                 .phase = msg::Phase::ended,
                                 .trouble = own}};
    check_in(home);
  };
  end_untouched(member, trouble);
  for (const MemberId other : placed()) end_untouched(other, msg::Trouble::none);
  pass(1s);
}

void Lockstep::set_mode(MemberId member, msg::Mode mode) {
  fleet[member].record.front().mode = mode;
  show_fleet();
}

void Lockstep::lose(MemberId member) {
  fleet[member].presence = msg::Presence::lost;
  show_fleet();
}

void Lockstep::measure(MemberId member, double step_us) {
  checkins[member].instances.at(0).performance = {{.step_us = step_us}};
  check_in(member);
}

void Lockstep::set_round_trip(MemberId one, MemberId other, std::uint64_t us) {
  msg::Loads loads;
  for (const MemberId from : {ann, bob, cat}) {
    loads.members.push_back({.member = from, .cpu_use = 0});
    for (const MemberId to : {ann, bob, cat}) {
      loads.members.back().round_trips.emplace_back(to, from == one && to == other ? us : 100);
    }
  }
  stage.give(loads);
}

Members Lockstep::placed() const {
  Members homes;
  for (const msg::ServiceRecord* rank : table().ranks_of(service("s"))) {
    if (!rank->instance.empty()) homes.push_back(member_of(*rank));
  }
  return homes;
}

std::size_t Lockstep::logged(const std::string& event) {
  Context context(remote(ann, Role::replica), stage.now(), Stage::start_wall_ms);
  REQUIRE(book.handle(msg::DecisionsQuery{}, {}, true, context));
  const Payload& answer = std::get<effect::Send>(context.effects().at(0)).envelope.payload;
  const std::vector<msg::Decision> all = answer.as<msg::Decisions>().value().decisions;
  return static_cast<std::size_t>(
      std::count_if(all.begin(), all.end(), [&](auto& one) { return one.event == event; }));
}

}  // namespace mesh::test
