// Turns the link, the replica, the dispatcher and the executor into the shell's tables.
#include "shell/findings.hpp"

#include <array>

#include "base/saved_state.hpp"
#include "catalog/catalog.hpp"
#include "consensus/replica.hpp"
#include "jobs/dispatcher.hpp"
#include "jobs/executor.hpp"
#include "net/link.hpp"

namespace mesh {
namespace {

const char* role_of(const Raft& raft) {
  if (raft.leads()) return "leader";
  if (raft.role() != RaftRole::follower) return "candidate";
  if (!raft.seated()) return "member";
  return votes(raft.log().seats(), raft.self()) ? "follower" : "standby";
}

Payload raft_of(const Replica& replica, Instant now) {
  const Raft* raft = replica.raft();
  if (raft == nullptr) return unavailable("the replica is still reading its log; try again");
  const RaftLog& entries = raft->log();
  msg::ShellRaft found{.role = role_of(*raft),
                       .term = raft->term(),
                       .leader = raft->leader(),
                       .base = entries.base().index,
                       .last = entries.last(),
                       .durable = raft->durable(),
                       .commit = raft->commit(),
                       .applied = raft->applied(),
                       .voters = entries.seats().voters,
                       .standbys = entries.seats().standbys};
  // In the order of Progress::State.
  constexpr std::array states{"probing", "streaming", "snapshot"};
  for (const auto& [member, progress] : raft->followers()) {
    found.followers.push_back({.member = member,
                               .state = states.at(static_cast<std::size_t>(progress.state)),
                               .durable = progress.durable,
                               .next = progress.next,
                               .busy = progress.busy,
                               .silent_ns = progress.heard ? (now - *progress.heard).count() : -1});
  }
  return found;
}

msg::ShellLease row_of(const msg::LeaseState& state, MemberId holder) {
  return {.lease = state.lease,
          .holder = holder,
          .job = state.job,
          .state = state.refusal == msg::Refusal::none ? "held" : "refused",
          .left = state.left,
          .running = state.running.size(),
          .done = state.done,
          .cut = RangeSet{state.given}.count()};
}

Payload leases_of(const Board& board) {
  msg::ShellLeases found;
  for (const auto& [id, loan] : board.loans) {
    msg::ShellLease& row = found.leases.emplace_back(row_of(loan.state, loan.holder));
    if (!loan.heard) row.state = "offered";
    if (loan.cutting()) row.state = "cutting";
    if (loan.loss) row.state = "lost";
  }
  return found;
}

/// Calls the roll on a copy, which shows exactly what a leader would be told.
Payload leases_of(Executor& executor, const Context& context) {
  Executor copy;
  const auto saved = save_state(executor);
  if (!saved) return failure("the executor does not show its state");
  if (const auto loaded = load_state(copy, *saved); !loaded) return loaded.error();
  Context aside(context.self(), context.now(), context.wall_ms(), context.asker());
  copy.receive({.from = context.sender(),
                .to = context.self(),
                .payload = msg::RollCall{.term = Term{UINT64_MAX}, .roll = 1}},
               aside);
  for (const Effect& effect : aside.effects()) {
    const auto* send = std::get_if<effect::Send>(&effect);
    if (send == nullptr) continue;
    const auto holdings = send->envelope.payload.as<msg::Holdings>();
    if (!holdings) continue;
    msg::ShellLeases found;
    for (const msg::LeaseState& state : holdings->leases) {
      found.leases.push_back(row_of(state, context.self().member));
    }
    return found;
  }
  return failure("the executor did not say what it holds; see `inspect executor`");
}

}  // namespace

Payload look_into(Actor& actor, msg::ShellTopic topic, const Context& context) {
  if (topic == msg::ShellTopic::state) return msg::ShellState{.text = state_text(actor)};
  if (topic == msg::ShellTopic::links) {
    if (const auto* link = dynamic_cast<Link*>(&actor)) return link->report();
  } else if (topic == msg::ShellTopic::raft) {
    if (const auto* replica = dynamic_cast<Replica*>(&actor))
      return raft_of(*replica, context.now());
  } else if (const auto* dispatcher = dynamic_cast<Dispatcher*>(&actor)) {
    return leases_of(dispatcher->board());
  } else if (auto* executor = dynamic_cast<Executor*>(&actor)) {
    return leases_of(*executor, context);
  }
  return failure("{} knows nothing of {}", name_of(context.self()),
                 wire::EnumNameShellTopic(topic));
}

}  // namespace mesh
