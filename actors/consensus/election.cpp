// Elections: pre-votes, votes, and when to hold them.
#include <algorithm>

#include "consensus/raft.hpp"

namespace mesh {
namespace {

/// Voters whose syncs take longer than an election still finish one, as its time doubles.
constexpr unsigned max_doublings = 3;

}  // namespace

bool Raft::may_campaign() const {
  if (unseated_) return false;
  // A voter whose removal is not committed may have the only log that can win.
  return votes(log_.seats(), self_) ||
         (log_.seats_index() > commit_ && votes(log_.seats_at(log_.seats_index() - 1), self_));
}

void Raft::reset_election_timer() {
  Duration wait = settings_.election;
  if (role_ == RaftRole::pre_candidate && now_ < hurry_until_) {
    wait = settings_.hurried_retry;
  } else if (role_ == RaftRole::candidate && now_ < hurry_until_) {
    wait = 2 * settings_.hurried_retry;
  } else if (role_ == RaftRole::candidate) {
    wait *= 1U << std::min(failed_campaigns_ - 1, max_doublings);
  }
  election_at_ = now_ + random_.between(wait, 2 * wait);
}

void Raft::hurry(MemberId without) {
  if (!may_campaign()) return;
  const std::vector<MemberId>& voters = log_.seats().voters;
  const auto ahead = std::count_if(voters.begin(), voters.end(), [&](MemberId voter) {
    return voter < self_ && voter != without;
  });
  hurry_until_ = now_ + settings_.election;
  election_at_ = std::min(election_at_, now_ + ahead * settings_.stagger);
}

void Raft::member_lost(MemberId member) {
  if (hand_over_ && hand_over_->successor == member) hand_over_.reset();
  if (const auto follower = followers_.find(member); follower != followers_.end()) {
    // The quorum check goes by `heard`, and a hint must not unseat a leader.
    follower->second.busy = true;
  }
  if (leads() || member != leader_) return;
  leader_ = MemberId::none;
  hurry(member);
}

void Raft::member_returned(MemberId member) {
  if (const auto follower = followers_.find(member); follower != followers_.end()) {
    follower->second.poll = true;
  }
  const bool waits = role_ == RaftRole::pre_candidate && votes(log_.seats(), member);
  if (waits) hurry(MemberId::none);
}

void Raft::on_election_timeout() {
  leader_ = MemberId::none;
  if (may_campaign() && disk_ != DiskHealth::failing && ballot_is_durable()) {
    campaign(true);
    return;
  }
  reset_election_timer();
  if (!seated() || may_campaign()) return;
  for (const MemberId voter : log_.seats().voters) send(voter, msg::RaftSeatQuery{});
}

void Raft::campaign(bool pre) {
  const msg::RaftVote request{.term = next(term()),
                              .pre = pre,
                              .last_index = log_.last(),
                              .last_term = log_.term(log_.last())};
  role_ = pre ? RaftRole::pre_candidate : RaftRole::candidate;
  leader_ = MemberId::none;
  votes_.clear();
  if (!pre) {
    set_ballot(request.term, self_);
    ++failed_campaigns_;
  }
  reset_election_timer();
  // If a request left before the term was durable, a restart could use its answer for another log.
  for (const MemberId voter : log_.seats().voters) {
    if (voter != self_) send_once_ballot_is_durable(voter, request);
  }
  if (pre) count_vote(self_);
}

void Raft::count_vote(MemberId voter) {
  if (votes(log_.seats(), voter)) votes_.insert(voter);
  if (votes_.size() <= log_.seats().voters.size() / 2) return;
  if (role_ == RaftRole::pre_candidate) {
    campaign(false);
  } else {
    lead();
  }
}

void Raft::lead() {
  role_ = RaftRole::leader;
  leader_ = self_;
  failed_campaigns_ = 0;
  led_since_ = now_;
  heartbeat_at_ = now_ + settings_.heartbeat;
  track_followers();
  log_.append({.term = term(), .type = EntryType::opening});
  term_start_ = log_.last();
}

void Raft::on(MemberId from, const msg::RaftVote& request) {
  const Term last_term = log_.term(log_.last());
  const bool up_to_date = request.last_term > last_term ||
                          (request.last_term == last_term && request.last_index >= log_.last());
  if (request.pre) {
    on_pre_vote(from, request.term, up_to_date);
    return;
  }
  // Its own seat is not asked for: the candidate may know of a promotion that has not come here.
  if (request.term > term()) follow(request.term, MemberId::none);
  const bool unpledged = ballot_.vote == MemberId::none || ballot_.vote == from;
  if (request.term < term() || !unpledged || !up_to_date) {
    send(from, msg::RaftVoted{.term = term()});
    return;
  }
  set_ballot(term(), from);
  if (role_ == RaftRole::pre_candidate) role_ = RaftRole::follower;
  reset_election_timer();
  send_once_ballot_is_durable(from, msg::RaftVoted{.term = term(), .granted = true});
}

void Raft::on_pre_vote(MemberId from, Term term, bool up_to_date) {
  // A leader that campaigns has restarted or stepped down.
  if (from == leader_ && term > ballot_.term) member_lost(from);
  on(from, msg::RaftSeatQuery{});
  const bool has_leader =
      leads() || (leader_ != MemberId::none &&
                  now_ - leader_heard_ < settings_.election - settings_.heartbeat);
  if (has_leader || term <= ballot_.term || !up_to_date || disk_ == DiskHealth::failing) {
    send(from, msg::RaftVoted{.term = ballot_.term, .pre = true});
    return;
  }
  send(from, msg::RaftVoted{.term = term, .pre = true, .granted = true});
  // Two that went on together would split the vote, so the later in line stands back.
  if (role_ == RaftRole::pre_candidate && from < self_) role_ = RaftRole::follower;
  election_at_ = std::max(election_at_, now_ + settings_.hurried_retry);
}

void Raft::on(MemberId from, const msg::RaftVoted& answer) {
  if (!answer.granted) {
    if (answer.term > term()) follow(answer.term, MemberId::none);
    return;
  }
  const bool counts = answer.pre ? role_ == RaftRole::pre_candidate && answer.term == next(term())
                                 : role_ == RaftRole::candidate && answer.term == term();
  if (counts) count_vote(from);
}

void Raft::on(MemberId from, const msg::RaftTakeOver& order) {
  if (order.term != term() || from != leader_) return;
  if (may_campaign() && disk_ != DiskHealth::failing) campaign(false);
}

}  // namespace mesh
