// A leader's side of replication: proposals, streaming to followers, commitment and reads.
#include <algorithm>
#include <functional>
#include <utility>

#include "base/units.hpp"
#include "consensus/bulk_packing.hpp"
#include "consensus/raft.hpp"

namespace mesh {

using State = Progress::State;

Result<Index> Raft::propose(Entry entry) {
  invariant(leads() && !hand_over_, "only a leader that stays takes commands");
  const std::uint64_t bytes = entry.command.bytes().size();
  if (bytes > settings_.max_command_bytes) {
    return bad_input("a command of {} is over the limit of {}; send less at once",
                     format_size(bytes), format_size(settings_.max_command_bytes));
  }
  if (log_.between(commit_, log_.last()).reaches(settings_.uncommitted)) {
    return unavailable("the limit of {} commands or {} already waits for the voters; try again",
                       settings_.uncommitted.entries, format_size(settings_.uncommitted.bytes));
  }
  if (disk_ != DiskHealth::fine) {
    return unavailable("the leader's disk is behind by the limit of {}; try again",
                       format_size(settings_.backlog.bytes));
  }
  entry.term = term();
  log_.append(std::move(entry));
  return log_.last();
}

Raft::ReadTicket Raft::begin_read() {
  round_wanted_ = true;
  return {round_ + 1, std::max(commit_, term_start_)};
}

bool Raft::may_read(const ReadTicket& ticket) const {
  return leads() && applied_ >= ticket.index &&
         quorum_value(round_, &Progress::round) >= ticket.round;
}

std::uint64_t Raft::quorum_value(std::uint64_t own, std::uint64_t Progress::*field) const {
  std::vector<std::uint64_t> values;
  for (const MemberId voter : log_.seats().voters) {
    values.push_back(voter == self_ ? own : followers_.at(voter).*field);
  }
  std::sort(values.begin(), values.end(), std::greater<>{});
  return values[values.size() / 2];
}

void Raft::advance_commit() {
  const Index on_majority = quorum_value(durable_, &Progress::durable);
  // An earlier term's entry may be on a majority and still be replaced, so it is never counted.
  if (on_majority <= commit_ || on_majority < term_start_) return;
  commit_ = on_majority;
  if (!commit_notice_at_) commit_notice_at_ = now_ + settings_.commit_notice;
}

void Raft::on_heartbeat() {
  heartbeat_at_ = now_ + settings_.heartbeat;
  const Instant since = now_ - 2 * settings_.election;
  const std::vector<MemberId>& voters = log_.seats().voters;
  const auto heard = std::count_if(voters.begin(), voters.end(), [&](MemberId voter) {
    return voter == self_ || followers_.at(voter).heard_since(since);
  });
  if (led_since_ < since && heard <= std::ssize(voters) / 2) {
    follow(term(), MemberId::none);
    return;
  }
  for (auto& [member, follower] : followers_) follower.poll = true;
  // A disk that hangs reports no error. Waiting costs as much as an election would by then.
  const bool stuck = busy_since_ && now_ - *busy_since_ >= settings_.election;
  if (disk_ == DiskHealth::failing || stuck) hand_over();
}

void Raft::replicate() {
  const bool new_round = std::exchange(round_wanted_, false);
  if (new_round) ++round_;
  const bool notify = commit_notice_at_ && now_ >= *commit_notice_at_;
  if (notify) commit_notice_at_.reset();
  for (auto& [member, follower] : followers_) {
    if (new_round && votes(log_.seats(), member)) follower.poll = true;
    if (follower.next <= log_.base().index) {
      // Its answer to a check at the base says whether it needs a snapshot.
      follower.next = log_.base().index + 1;
      if (follower.state == State::streaming) follower.state = State::probing;
    }
    const bool streaming = follower.state == State::streaming;
    if (streaming) stream(member, follower);
    const bool uninformed = follower.told_commit < std::min(commit_, follower.next - 1);
    if (follower.poll || (notify && streaming && uninformed)) send_append(member, follower, {});
  }
}

void Raft::stream(MemberId member, Progress& follower) {
  while (follower.next <= log_.last() && !follower.fetching &&
         !log_.between(follower.durable, follower.next - 1).reaches(settings_.window)) {
    const Index last = log_.reach(follower.next - 1, settings_.append);
    if (follower.next <= log_.released()) {
      follower.fetching = true;
      effects_.fetches.push_back({member, follower.next, std::min(last, log_.released())});
      return;
    }
    std::vector<Entry> entries;
    for (Index index = follower.next; index <= last; ++index) entries.push_back(log_.at(index));
    send_append(member, follower, entries);
  }
}

void Raft::fetched(MemberId follower, Index first, const std::vector<Entry>& entries) {
  const auto found = followers_.find(follower);
  if (found == followers_.end()) return;
  Progress& progress = found->second;
  progress.fetching = false;
  if (progress.state != State::streaming || progress.next != first) return;
  if (entries.empty() || first <= log_.base().index) {
    progress.probe(first - 1);
    return;
  }
  send_append(follower, progress, entries);
}

void Raft::send_append(MemberId member, Progress& follower, const std::vector<Entry>& entries) {
  const Index previous = follower.next - 1;
  follower.next += entries.size();
  follower.told_commit = std::min(commit_, follower.next - 1);
  const msg::RaftAppend append{.term = term(),
                               .prev_index = previous,
                               .prev_term = log_.term(previous),
                               .commit = commit_,
                               .everywhere = everywhere_,
                               .round = round_,
                               .poll = std::exchange(follower.poll, false)};
  send(member, pack_append(append, entries));
}

void Raft::on(MemberId from, const msg::RaftAppended& answer) {
  if (answer.term > term()) follow(answer.term, MemberId::none);
  const auto found = followers_.find(from);
  if (answer.term != term() || found == followers_.end()) return;
  if (answer.agreed > log_.last() || answer.durable > answer.agreed) return;
  Progress& follower = found->second;
  follower.heard = now_;
  follower.round = std::max(follower.round, answer.round);
  follower.busy = answer.busy;
  follower.busy_since =
      answer.busy ? std::optional{follower.busy_since.value_or(now_)} : std::nullopt;
  if (answer.refused) {
    on_refusal(follower, answer);
    return;
  }
  follower.durable = std::max(follower.durable, answer.durable);
  if (answer.agreed >= log_.base().index) {
    if (answer.busy) {
      follower.probe(std::max(answer.agreed, follower.durable));
    } else if (follower.state == State::streaming) {
      follower.next = std::max(follower.next, answer.agreed + 1);
    } else {
      follower.state = State::streaming;
      follower.next = std::max(answer.agreed, follower.durable) + 1;
    }
  }
  advance_commit();
  if (hand_over_ && hand_over_->successor == from) urge_successor();
}

void Raft::on_refusal(Progress& follower, const msg::RaftAppended& answer) {
  // One lost append makes the follower refuse all that were sent behind it. The first suffices.
  const bool stale = follower.state == State::streaming ? answer.refused_index < follower.durable
                                                        : answer.refused_index != follower.next - 1;
  if (stale || follower.state == State::snapshot || answer.refused_index == 0) return;
  const Index shared = std::min(log_.last_not_after({answer.hint_index, answer.hint_term}),
                                answer.refused_index - 1);
  follower.probe(shared);
  if (shared >= log_.base().index) {
    follower.poll = true;
  } else if (!answer.busy) {
    follower.state = State::snapshot;
  }
}

void Raft::snapshot_ended(MemberId follower) {
  const auto found = followers_.find(follower);
  if (found != followers_.end() && found->second.state == State::snapshot) {
    found->second.state = State::probing;
  }
}

}  // namespace mesh
