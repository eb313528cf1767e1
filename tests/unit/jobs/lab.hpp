// A dispatcher under a policy, whose members run as root and are named m1, m2 and so on.
#pragma once

#include "leader.hpp"

namespace mesh::test {

struct Lab : Leader {
  Lab(const std::vector<std::uint32_t>& cpus, const msg::Policy& policy,
      const std::vector<msg::JobOpened>& inherited = {})
      : Leader(cpus, inherited) {
    for (msg::MemberView& member : fleet.members) {
      member.record[0].name = fmt::format("m{}", raw(member.record[0].id));
      member.record[0].host[0].as_root = true;
    }
    show_fleet();
    apply(policy);
  }

  void apply(const msg::Policy& policy) {
    stage.give(msg::PolicyNews{.policy = {policy}});
    stage.pass();
  }

  std::uint64_t slots(JobId job) const { return dispatcher.board().jobs.at(job).charged; }
  std::uint64_t cpus(MemberId member) const {
    return dispatcher.board().ledger.granted(member).cpus;
  }

  /// Opens a job of one item, which starts on the member and has run for a while.
  msg::Grant run(JobId job, const msg::JobSpec& spec, Duration age = {}, MemberId member = ada) {
    open(job, 1, spec);
    const msg::Grant grant = grants(member).at(0);
    msg::LeaseState state = state_of(grant);
    state.running = {0};
    state.running_ms = {to_ms(age)};
    say(member, state);
    return grant;
  }

  void give_back(MemberId member, const msg::Grant& grant) {
    say(member,
        {.lease = grant.lease, .job = grant.job, .attempt = 1, .cut = 9, .given = grant.items});
  }
};

}  // namespace mesh::test
