// Recognises the rare paths of lockstep groups by their mail and their records.
#include "checkers/lockstep_probes.hpp"

#include <algorithm>

#include "schema/lockstep.hpp"

namespace mesh::sim {
namespace {

constexpr std::array<std::string_view, 12> lockstep_probe_names{
    "a group carried over a barrier",       "a group carried to other members",
    "a group back at a checkpoint",         "a group back at its beginning",
    "a re-form broken by a loss",           "a re-form taken over by a new leader",
    "a set proposed for a group that runs", "a set proposed for a group that waits",
    "a rank's mail asked for again",        "a rank's mail of an old epoch",
    "a step hurried into a full channel",   "a step with messages from a checkpoint",
};

}  // namespace

LockstepProbes::LockstepProbes(World& world, const ServiceRecords& records) : records_(records) {
  for (const std::string_view name : lockstep_probe_names) counts_[name] = 0;
  world.watch(*this);
}

void LockstepProbes::reach(std::string_view probe, bool reached) {
  if (reached) ++counts_.at(probe);
}

void LockstepProbes::on_step(const Step& step) {
  const Payload& payload = step.mail.payload;
  if (const auto news = payload.as<msg::ServiceNews>()) {
    const bool is_new_leader = news->term > std::exchange(term_, std::max(term_, news->term));
    for (const msg::ServiceRecord& record : news->services) {
      if (!record.lockstep.empty()) watch_group(record, is_new_leader);
    }
  }
  if (step.self.role != Role::service) return;
  if (payload.is<msg::StepAsk>()) {
    step.each_sent<msg::StepMail>(
        [&](const Address&, const auto&) { reach("a rank's mail asked for again"); });
  } else if (const auto mail = payload.as<msg::StepMail>()) {
    const auto& seat = records_.instances().at(InstanceId{step.self.key}).record.seat;
    reach("a rank's mail of an old epoch", mail->epoch < seat.at(0).epoch);
  }
}

void LockstepProbes::watch_group(const msg::ServiceRecord& head, bool is_new_leader) {
  const bool was_planned = std::exchange(endings_[head.id], head.ending) == msg::EpochEnd::planned;
  reach("a re-form broken by a loss", was_planned && head.ending == msg::EpochEnd::broken);
  reach("a re-form taken over by a new leader",
        is_new_leader && head.ending == msg::EpochEnd::planned);
  reach(head.instance.empty() ? "a set proposed for a group that waits"
                              : "a set proposed for a group that runs",
        !head.lockstep.front().proposal.empty() &&
            (head.instance.empty() || head.ending == msg::EpochEnd::none));
}

void LockstepProbes::on_copy_run(const Copy& copy) {
  const auto found = records_.instances().find(copy.instance);
  if (!copy.seat || copy.seat->rank != 0 || found == records_.instances().end()) return;
  const InstanceId before = std::exchange(last_to_run_[found->second.head], copy.instance);
  if (before == InstanceId::none || before == copy.instance) return;
  const msg::Instance& last = records_.instances().at(before).record;
  const msg::Instance& next = found->second.record;
  if (last.lineage != next.lineage) {
    reach(next.origin == msg::Origin::fresh ? "a group back at its beginning"
                                            : "a group back at a checkpoint");
    return;
  }
  reach("a group carried over a barrier");
  reach("a group carried to other members",
        !std::ranges::equal(last.seat.front().peers, copy.seat->peers, {}, &msg::Home::member,
                            &msg::Home::member));
}

void LockstepProbes::on_copy_change(const Copy& copy, const Change& change) {
  if (change.step == nullptr) return;
  reach("a step hurried into a full channel", change.overfills);
  reach("a step with messages from a checkpoint",
        change.step->step == copy.seat->steps && !change.step->messages.empty());
}

}  // namespace mesh::sim
