// Raft's inputs and effects, and its account of what is durable.
#include "consensus/raft.hpp"

#include <algorithm>
#include <utility>

namespace mesh {

Raft::Raft(MemberId self, RaftState state, const ConsensusSettings& settings, std::uint64_t seed,
           Instant now)
    : self_(self),
      settings_(settings),
      random_(seed),
      now_(now),
      ballot_(state.ballot),
      log_(std::move(state.log)),
      commit_(state.applied),
      applied_(state.applied),
      handed_to_disk_(log_.last()),
      durable_(log_.last()),
      agreed_(state.applied) {
  reset_election_timer();
  // A pre-vote disturbs no leader, so a voter that starts need not wait to learn if there is one.
  hurry(MemberId::none);
}

void Raft::found() {
  if (log_.last() != 0 || term() != Term::none) return;
  log_.append({.type = EntryType::seats, .command = Seats{.voters = {self_}}});
  hurry(MemberId::none);
}

void Raft::set_disk(DiskHealth health) {
  disk_ = health;
  if (health == DiskHealth::fine) {
    busy_since_.reset();
  } else if (!busy_since_) {
    busy_since_ = now_;
  }
}

std::optional<Instant> Raft::deadline() const {
  if (!leads()) {
    if (!seated() && !may_campaign() && leader_ == MemberId::none) return std::nullopt;
    return election_at_;
  }
  if (followers_.empty()) return std::nullopt;
  Instant soonest = std::min(heartbeat_at_, commit_notice_at_.value_or(heartbeat_at_));
  if (hand_over_) soonest = std::min(soonest, hand_over_->until);
  return soonest;
}

void Raft::tick() {
  if (!leads()) {
    if (now_ >= election_at_) on_election_timeout();
    return;
  }
  if (hand_over_ && now_ >= hand_over_->until) hand_over_.reset();
  if (now_ >= heartbeat_at_) on_heartbeat();
}

bool Raft::receive(MemberId from, const Payload& message) {
  return dispatch<msg::RaftAppend, msg::RaftAppended, msg::RaftVote, msg::RaftVoted,
                  msg::RaftTakeOver, msg::RaftSeatQuery, msg::RaftUnseated>(
      message, [&](auto one) { on(from, std::move(one)); });
}

RaftEffects Raft::take_effects() {
  if (leads()) leave_if_removed();
  trim();
  if (leads()) replicate();
  if (owes_answer_) acknowledge();
  effects_.write = take_write();
  return std::exchange(effects_, {});
}

std::optional<RaftWrite> Raft::take_write() {
  RaftWrite& write = next_write_;
  write.first = handed_to_disk_ + 1;
  while (handed_to_disk_ < log_.last()) write.entries.push_back(log_.at(++handed_to_disk_));
  write.sync = write.ballot || write.install || write.truncate || !write.entries.empty();
  if (!write.sync && !write.base) return std::nullopt;
  pending_writes_.push_back({write.serial, handed_to_disk_});
  return std::exchange(next_write_, RaftWrite{.serial = write.serial + 1});
}

void Raft::written(std::uint64_t serial) {
  const bool had_ballot = ballot_is_durable();
  const Index before = durable_;
  written_serial_ = std::max(written_serial_, serial);
  while (!pending_writes_.empty() && pending_writes_.front().serial <= serial) {
    durable_ = pending_writes_.front().last;
    pending_writes_.pop_front();
  }
  for (auto held = held_mail_.begin(); held != held_mail_.end();) {
    const bool due = held->second.serial <= serial;
    if (due) send(held->first, std::move(held->second.payload));
    held = due ? held_mail_.erase(held) : std::next(held);
  }
  if (leads()) {
    advance_commit();
  } else if (role_ == RaftRole::candidate && !had_ballot && ballot_is_durable()) {
    reset_election_timer();
    count_vote(self_);
  } else if (std::min(agreed_, durable_) > before) {
    owes_answer_ = true;
  }
}

void Raft::set_applied(Index index) {
  invariant(applied_ <= index && index <= std::min(commit_, handed_to_disk_),
            "entries are applied in order, once they are committed and on their way to the disk");
  applied_ = index;
}

void Raft::send(MemberId to, Payload payload) {
  effects_.mail.push_back({to, std::move(payload)});
}

void Raft::send_once_ballot_is_durable(MemberId to, Payload payload) {
  if (ballot_is_durable()) {
    send(to, std::move(payload));
  } else {
    held_mail_.insert_or_assign(to, HeldMail{ballot_serial_, std::move(payload)});
  }
}

void Raft::set_ballot(Term term, MemberId vote) {
  if (term == ballot_.term && vote == ballot_.vote) return;
  if (term != ballot_.term) {
    agreed_ = commit_;
    leader_round_ = 0;
    owes_answer_ = false;
  }
  ballot_ = {.term = term, .vote = vote};
  next_write_.ballot = ballot_;
  ballot_serial_ = next_write_.serial;
}

void Raft::follow(Term term, MemberId leader) {
  if (term > ballot_.term) set_ballot(term, MemberId::none);
  const bool led = leads();
  role_ = RaftRole::follower;
  leader_ = leader;
  followers_.clear();
  hand_over_.reset();
  commit_notice_at_.reset();
  // A newer term alone does not put off a campaign: its candidate may be unable to win.
  if (led) reset_election_timer();
}

void Raft::discard_after(Index index) {
  handed_to_disk_ = std::min(handed_to_disk_, index);
  durable_ = std::min(durable_, index);
  for (PendingWrite& write : pending_writes_) write.last = std::min(write.last, index);
}

void Raft::trim() {
  const Index settled = std::min(applied_, durable_);
  if (settled <= log_.base().index) return;
  Index sent = settled;
  Index lagging = settled;
  if (leads()) everywhere_ = commit_;
  for (const auto& [member, follower] : followers_) {
    everywhere_ = std::min(everywhere_, follower.durable);
    if (!is_live(member)) continue;
    lagging = std::min(lagging, follower.durable);
    if (follower.state == Progress::State::streaming) sent = std::min(sent, follower.next - 1);
  }
  const auto keeping = [&](const Amount& tail) { return log_.reach_back(settled, tail); };
  log_.release_through(std::max(sent, keeping(settings_.memory_tail)));

  const Index base = log_.base().index;
  const Index through = std::min({keeping(settings_.disk_tail),
                                  std::max(everywhere_, keeping(settings_.disk_tail_for_absent)),
                                  std::max(lagging, keeping(settings_.disk_tail_for_lagging)),
                                  log_.reach(base, settings_.max_compaction)});
  if (!log_.between(base, through).reaches(settings_.min_compaction)) return;
  log_.compact_through(through);
  next_write_.base = log_.base();
}

}  // namespace mesh
