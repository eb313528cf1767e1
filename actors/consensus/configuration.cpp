// Changes of seats, and of who leads.
#include <algorithm>
#include <iterator>

#include "consensus/raft.hpp"

namespace mesh {

bool Raft::may_change_seats() const {
  return leads() && !hand_over_ && commit_ >= term_start_ && commit_ >= log_.seats_index();
}

bool Raft::change_seats(const Seats& seats) {
  const std::vector<MemberId>& before = log_.seats().voters;
  std::vector<MemberId> changed;
  std::set_symmetric_difference(before.begin(), before.end(), seats.voters.begin(),
                                seats.voters.end(), std::back_inserter(changed));
  // With one voter more or less, any old majority and any new one share a voter.
  if (!may_change_seats() || changed.size() > 1 || seats.voters.empty()) return false;
  log_.append({.term = term(), .type = EntryType::seats, .command = seats});
  track_followers();
  return true;
}

void Raft::track_followers() {
  const Seats& seats = log_.seats();
  std::erase_if(followers_, [&](const auto& one) { return !is_seated(seats, one.first); });
  for (const auto* members : {&seats.voters, &seats.standbys}) {
    for (const MemberId member : *members) {
      if (member != self_) followers_.try_emplace(member, Progress{.next = log_.last() + 1});
    }
  }
}

bool Raft::is_live(MemberId member) const {
  const auto found = followers_.find(member);
  if (found == followers_.end()) return member == self_;
  return found->second.heard_since(now_ - settings_.election);
}

bool Raft::is_caught_up(MemberId member) const {
  const auto found = followers_.find(member);
  if (found == followers_.end()) return member == self_;
  const Progress& follower = found->second;
  return is_live(member) && !follower.busy && follower.state == Progress::State::streaming &&
         follower.durable >= std::max(log_.base().index, term_start_) &&
         !log_.between(follower.durable, commit_).reaches(settings_.window);
}

std::optional<Instant> Raft::busy_since(MemberId member) const {
  if (member == self_) return busy_since_;
  const auto found = followers_.find(member);
  return found == followers_.end() ? std::nullopt : found->second.busy_since;
}

MemberId Raft::best_successor() const {
  MemberId best = MemberId::none;
  for (const auto& [member, follower] : followers_) {
    if (!votes(log_.seats(), member) || !is_live(member) || follower.busy) continue;
    if (best == MemberId::none || follower.durable > followers_.at(best).durable) best = member;
  }
  return best;
}

bool Raft::hand_over() {
  if (hand_over_) return true;
  const MemberId successor = best_successor();
  if (successor == MemberId::none) return false;
  hand_over_ = {successor, now_ + settings_.hand_over};
  urge_successor();
  return true;
}

void Raft::urge_successor() {
  if (hand_over_ && followers_.at(hand_over_->successor).durable == log_.last()) {
    send(hand_over_->successor, msg::RaftTakeOver{.term = term()});
  }
}

void Raft::leave_if_removed() {
  if (votes(log_.seats(), self_) || commit_ < log_.seats_index()) return;
  for (auto& [member, follower] : followers_) follower.poll = true;
  replicate();
  const MemberId successor = best_successor();
  if (successor != MemberId::none) send(successor, msg::RaftTakeOver{.term = term()});
  follow(term(), MemberId::none);
}

void Raft::on(MemberId from, const msg::RaftSeatQuery& /*query*/) {
  if (may_change_seats() && !is_seated(log_.seats(), from)) {
    send(from, msg::RaftUnseated{.term = term()});
  }
}

void Raft::on(MemberId /*from*/, const msg::RaftUnseated& notice) {
  if (notice.term < term()) return;
  // It keeps its log and its vote, so a notice that is out of date endangers nothing.
  follow(notice.term, MemberId::none);
  unseated_ = true;
}

}  // namespace mesh
