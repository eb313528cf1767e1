// A follower's side of replication: the log check, appending, and acknowledging what is durable.
#include <algorithm>
#include <utility>

#include "consensus/raft.hpp"

namespace mesh {

bool Raft::hear_leader(MemberId from, Term term) {
  if (term < ballot_.term) {
    send(from, msg::RaftAppended{.term = ballot_.term, .refused = true});
    return false;
  }
  invariant(term > ballot_.term || !leads(), "a term has one leader");
  follow(term, from);
  leader_heard_ = now_;
  hurry_until_ = now_;
  failed_campaigns_ = 0;
  unseated_ = false;
  reset_election_timer();
  return true;
}

void Raft::on(MemberId from, msg::RaftAppend append) {
  if (!hear_leader(from, append.term)) return;
  leader_round_ = std::max(leader_round_, append.round);
  // What is committed here is in every later leader's log, even where its terms are forgotten.
  if (append.prev_index > commit_ && !log_.contains({append.prev_index, append.prev_term})) {
    refuse(append);
    return;
  }
  agreed_ = std::max(agreed_, append.prev_index);
  if (append.poll) owes_answer_ = true;
  if (!append.entries.empty()) {
    const bool wrote =
        disk_ == DiskHealth::fine && take_entries(append.prev_index, std::move(append.entries));
    // A write is answered when it completes.
    if (!wrote) owes_answer_ = true;
  }
  commit_ = std::max(commit_, std::min(append.commit, agreed_));
  everywhere_ = append.everywhere;
}

bool Raft::take_entries(Index previous, std::vector<msg::RaftEntry> entries) {
  bool wrote = false;
  Index index = previous;
  for (msg::RaftEntry& sent : entries) {
    ++index;
    if (index > commit_ && !log_.contains({index, sent.term})) {
      auto entry = from_wire(std::move(sent));
      if (!entry) break;
      if (index <= log_.last()) {
        log_.truncate_after(index - 1);
        discard_after(index - 1);
        next_write_.truncate = true;
      }
      log_.append(std::move(*entry));
      wrote = true;
    }
    agreed_ = std::max(agreed_, index);
  }
  return wrote;
}

void Raft::refuse(const msg::RaftAppend& append) {
  const Index hint = std::max(commit_, log_.last_not_after({append.prev_index, append.prev_term}));
  send(leader_, msg::RaftAppended{.term = term(),
                                  .round = leader_round_,
                                  .busy = disk_ != DiskHealth::fine,
                                  .refused = true,
                                  .refused_index = append.prev_index,
                                  .hint_index = hint,
                                  .hint_term = log_.term(hint)});
}

void Raft::acknowledge() {
  owes_answer_ = false;
  if (role_ != RaftRole::follower || leader_ == MemberId::none) return;
  send(leader_, msg::RaftAppended{.term = term(),
                                  .round = leader_round_,
                                  .agreed = agreed_,
                                  .durable = std::min(agreed_, durable_),
                                  .busy = disk_ != DiskHealth::fine});
}

bool Raft::restore(Position position, Seats seats) {
  owes_answer_ = true;
  if (position.index <= commit_) return false;
  const bool needed = !log_.contains(position);
  if (needed) {
    discard_after(commit_);
    log_ = RaftLog(position, position.index, std::move(seats));
    handed_to_disk_ = position.index;
    applied_ = position.index;
    next_write_.install = true;
    next_write_.base = position;
  }
  commit_ = position.index;
  agreed_ = std::max(agreed_, position.index);
  return needed;
}

}  // namespace mesh
