// Looks at a rank when it starts and at each of its steps, and at each checkpoint on record.
#include "checkers/lockstep.hpp"

#include <algorithm>

#include "world/rank_program.hpp"

namespace mesh::sim {

std::uint64_t Lockstep::Reference::digest(std::uint32_t rank, std::uint64_t steps) {
  while (digests_.size() <= steps) {
    std::vector<std::uint64_t> digests = digests_.back();
    std::vector<std::vector<msg::StepMessage>> inboxes(digests.size());
    for (std::uint32_t one = 0; one < digests.size(); ++one) {
      digests[one] = digest_after(digests[one], one, inboxes_[one]);
      for (msg::StepMessage& sent : messages_of(digests[one], digests.size(), InstanceId::none)) {
        inboxes[sent.rank].push_back({.rank = one, .bytes = std::move(sent.bytes)});
      }
    }
    digests_.push_back(std::move(digests));
    inboxes_ = std::move(inboxes);
  }
  return digests_[steps].at(rank);
}

void Lockstep::expect(bool holds, const Copy& copy, std::string_view what) {
  if (holds) return;
  world_.fail(fmt::format("rank {} of epoch {}, instance {} on member {}, after {} steps {}",
                          copy.seat->rank, copy.seat->epoch, raw(copy.instance), raw(copy.member),
                          copy.view->steps, what));
}

void Lockstep::on_copy_run(const Copy& copy) {
  if (!copy.seat || !records_.instances().contains(copy.instance)) return;
  if (!taken_.try_emplace(copy.instance, copy.view->steps).second) return;
  expect(copy.view->steps == copy.seat->steps, copy,
         fmt::format("begins an epoch that is to begin after {}", copy.seat->steps));
  check_seat(copy);
  check_state(copy);
}

void Lockstep::check_seat(const Copy& copy) {
  const msg::LockstepSeat& seat = *copy.seat;
  const Placed& placed = records_.instances().at(copy.instance);
  std::set<MemberId> members;
  for (const msg::Home& peer : seat.peers) members.insert(peer.member());
  expect(members.size() == placed.record.spec.front().group_size &&
             members.size() == seat.peers.size() &&
             seat.peers.at(seat.rank).instance() == copy.instance,
         copy, "is not in a set of one member for each rank");
  msg::LockstepSeat& latest = latest_[placed.head];
  if (seat.epoch > latest.epoch) latest = seat;
  const auto is_same = [](const msg::Home& one, const msg::Home& other) {
    return one.instance() == other.instance();
  };
  expect(seat.epoch == latest.epoch && seat.steps == latest.steps &&
             std::ranges::equal(seat.peers, latest.peers, is_same),
         copy, "begins another epoch than the ranks that run");
}

void Lockstep::on_copy_change(const Copy& copy, const Change& change) {
  if (change.step == nullptr || world_.failure()) return;
  ++steps_taken_;
  expect(change.step->step + 1 == copy.view->steps, copy,
         fmt::format("was told that the last was step {}", change.step->step));
  check_epochs(copy, *change.step);
  check_barrier(copy, change.step->step);
  check_state(copy);
  taken_[copy.instance] = copy.view->steps;
}

/// Only an epoch's first step gets what an earlier epoch sent, which was stored with the views.
void Lockstep::check_epochs(const Copy& copy, const msg::RunnerStep& step) {
  const msg::LockstepSeat& seat = *copy.seat;
  const ServiceId head = records_.instances().at(copy.instance).head;
  expect(latest_.at(head).epoch == seat.epoch, copy, "steps on after a later epoch has begun");
  for (const msg::StepMessage& message : step.messages) {
    const Placed& sender = records_.instances().at(sender_of(message));
    const msg::LockstepSeat& from = sender.record.seat.at(0);
    const bool is_due =
        step.step == seat.steps ? from.epoch < seat.epoch : from.epoch == seat.epoch;
    if (is_due && sender.head == head && from.rank == message.rank) continue;
    return expect(false, copy,
                  fmt::format("has mixed epochs: rank {} of epoch {} was heard as rank {}",
                              from.rank, from.epoch, message.rank));
  }
}

void Lockstep::check_barrier(const Copy& copy, std::uint64_t step) {
  for (const msg::Home& peer : copy.seat->peers) {
    const auto taken = taken_.find(peer.instance());
    // One that has its view may be ready before it is allowed to run.
    if ((taken == taken_.end() ? copy.seat->steps : taken->second) >= step) continue;
    return expect(false, copy,
                  fmt::format("is more than a step ahead of instance {}", raw(peer.instance())));
  }
}

void Lockstep::check_state(const Copy& copy) {
  const std::size_t ranks = copy.seat->peers.size();
  Reference& reference = references_.try_emplace(ranks, ranks).first->second;
  expect(copy.view->digest == reference.digest(copy.seat->rank, copy.view->steps), copy,
         "holds another state than in a run without faults");
}

void Lockstep::on_step(const Step& step) {
  if (!step.mail.payload.is<msg::ServiceNews>()) return;
  for (const auto& [id, record] : records_.services()) {
    if (!record.lockstep.empty()) check_checkpoints(record);
  }
}

void Lockstep::check_checkpoints(const msg::ServiceRecord& head) {
  const auto steps_of = [](const msg::ServiceRecord& record) {
    return record.checkpoint.empty() ? UINT64_MAX : record.checkpoint.front().steps;
  };
  for (const ServiceId rank : head.lockstep.front().ranks) {
    const auto record = records_.services().find(rank);
    if (record == records_.services().end() || steps_of(record->second) == steps_of(head)) continue;
    world_.fail(fmt::format("the ranks of {} have checkpoints of different steps on record",
                            head.spec.front().name));
  }
}

}  // namespace mesh::sim
