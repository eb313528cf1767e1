// Compares each replica, after each of its steps, with all that any replica has shown so far.
#include "checkers/consensus.hpp"

#include <algorithm>

#include "consensus/journal.hpp"
#include "consensus/replica.hpp"
#include "store/store.hpp"

namespace mesh::sim {
namespace {

std::size_t hash_of(const Entry& entry, Term previous) {
  return std::hash<std::string_view>{}(as_text(entry.command.bytes())) ^ entry.request ^
         entry.wall_ms << 20U ^ raw(previous);
}

template <Message T>
std::optional<T> synced_row(const Host& host, const msg::Key& key) {
  const auto row = host.disk->synced({0, raw(key.space()), key.a(), key.b(), key.c()});
  if (!row) return std::nullopt;
  const auto value = host.value_of(*row);
  return value ? decode<T>(*value) : std::nullopt;
}

/// Nothing if one of them is damaged.
std::optional<std::vector<std::pair<DiskKey, Bytes>>> replicated_rows(const Host& host) {
  const std::uint8_t shelf = host.disk->rows().contains({.shelf = 3}) ? 2 : 1;
  std::vector<std::pair<DiskKey, Bytes>> rows;
  for (const auto& [key, row] : host.disk->rows()) {
    if (key.shelf != shelf) continue;
    auto value = host.value_of(*row);
    if (!value) return std::nullopt;
    rows.emplace_back(DiskKey{0, key.space, key.a, key.b, key.c}, std::move(*value));
  }
  return rows;
}

}  // namespace

void Consensus::expect(bool holds, const Raft& raft, std::string_view what) {
  if (holds) return;
  world_.fail(fmt::format("member {} in term {}: {}", raw(raft.self()), raw(raft.term()), what));
}

void Consensus::on_step(const Step& step) {
  if (step.self.role != Role::replica) return;
  const Raft* raft = dynamic_cast<const Replica&>(step.actor).raft();
  if (raft == nullptr) return;
  const RaftLog& log = raft->log();
  Seen& seen = replicas_[step.host.id()];
  check_votes(step);
  check_log(*raft, seen);
  check_commit(*raft, seen);
  candidates_.erase(step.host.id());
  if (raft->role() == RaftRole::candidate) candidates_.insert(step.host.id());
  if (raft->leads()) check_leader(*raft, seen);
  seen = {raft->role(),   raft->term(),    {log.last(), log.term(log.last())},
          raft->commit(), raft->applied(), log.seats_index(),
          log.seats()};
}

void Consensus::check_votes(const Step& step) {
  const auto vote = [&](Term term, MemberId candidate) {
    if (votes_.try_emplace({term, step.host.id()}, candidate).first->second != candidate) {
      world_.fail(fmt::format("member {} voted twice in term {}", raw(step.host.id()), raw(term)));
    }
  };
  step.each_sent<msg::RaftVoted>([&](const Address& to, const msg::RaftVoted& answer) {
    if (answer.granted && !answer.pre) vote(answer.term, to.member);
  });
  step.each_sent<msg::RaftVote>([&](const Address&, const msg::RaftVote& request) {
    if (!request.pre) vote(request.term, step.host.id());
  });
}

/// An index and a term name one entry, and one term before it; so they name the whole log so far.
void Consensus::check_log(const Raft& raft, const Seen& before) {
  const RaftLog& log = raft.log();
  const Index checked = log.contains(before.last) ? before.last.index : before.commit;
  for (Index index = std::max(checked, log.released()) + 1; index <= log.last(); ++index) {
    const std::size_t hash = hash_of(log.at(index), log.term(index - 1));
    expect(entries_.try_emplace({index, log.term(index)}, hash).first->second == hash, raft,
           "its log differs from another that has the same index and term");
  }
  if (before.commit > log.base().index) {
    expect(log.contains({before.commit, committed_.at(before.commit).term}), raft,
           "it has dropped a committed entry");
  }
}

void Consensus::check_commit(const Raft& raft, const Seen& before) {
  const RaftLog& log = raft.log();
  const Index known = committed_.empty() ? 0 : committed_.rbegin()->first;
  for (Index index = std::max(before.commit + 1, log.base().index); index <= raft.commit();
       ++index) {
    const Committed entry{log.term(index), raft.term()};
    expect(committed_.try_emplace(index, entry).first->second.term == entry.term, raft,
           "it has committed another entry than was committed before");
  }
  if (raft.commit() <= known) return;
  const Position entry{raft.commit(), log.term(raft.commit())};
  expect(entry.term == raft.term(), raft, "it has committed an earlier term's entry by count");
  expect(is_synced_on_majority(log.seats(), entry) || is_synced_on_majority(before.seats, entry),
         raft, "it has committed an entry that a majority of voters have not synced");
}

bool Consensus::is_synced_on_majority(const Seats& seats, const Position& entry) const {
  const auto has_it = [&](MemberId voter) {
    const Host& host = world_.hosts().at(voter);
    const auto stored = synced_row<msg::RaftEntry>(host, raft_key::entry(entry.index));
    return stored && stored->term == entry.term;
  };
  return 2 * std::count_if(seats.voters.begin(), seats.voters.end(), has_it) >
         std::ssize(seats.voters);
}

void Consensus::check_leader(const Raft& raft, const Seen& before) {
  const RaftLog& log = raft.log();
  const auto [leader, is_new] = leaders_.try_emplace(raft.term(), raft.self());
  expect(leader->second == raft.self(), raft, "another member leads the same term");
  if (raft.term() == leaders_.rbegin()->first) seats_ = log.seats();
  if (is_new) {
    const auto newest = std::find_if(committed_.rbegin(), committed_.rend(), [&](const auto& one) {
      return one.second.known_in < raft.term();
    });
    expect(newest == committed_.rend() || newest->first < log.base().index ||
               log.contains({newest->first, newest->second.term}),
           raft, "it leads without an entry that was committed");
  }
  if (log.seats_index() > before.seats_index && !before.seats.voters.empty()) {
    expect(log.term(raft.commit()) == raft.term(), raft,
           "it has changed the seats before its term's first commit");
  }
}

MemberId Consensus::leader() const {
  if (leaders_.empty()) return MemberId::none;
  const auto& [term, member] = *leaders_.rbegin();
  const auto seen = replicas_.find(member);
  const bool leads =
      seen != replicas_.end() && seen->second.role == RaftRole::leader && seen->second.term == term;
  return leads ? member : MemberId::none;
}

bool Consensus::is_electing() const {
  return std::any_of(candidates_.begin(), candidates_.end(),
                     [&](MemberId member) { return replicas_.contains(member); });
}

bool Consensus::caught_up() const {
  if (leader() == MemberId::none) return false;
  const Index last = replicas_.at(leader()).last.index;
  return std::all_of(world_.hosts().begin(), world_.hosts().end(), [&](const auto& host) {
    return !is_seated(seats_, host.first) ||
           (replicas_.contains(host.first) && replicas_.at(host.first).applied == last);
  });
}

bool Consensus::replicas_agree() const {
  const auto leaders_rows = replicated_rows(world_.hosts().at(leader()));
  if (!leaders_rows) return false;
  return std::all_of(world_.hosts().begin(), world_.hosts().end(), [&](const auto& host) {
    return !is_seated(seats_, host.first) || replicated_rows(host.second) == leaders_rows;
  });
}

}  // namespace mesh::sim
