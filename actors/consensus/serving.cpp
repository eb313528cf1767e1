// How a replica takes commands and questions, applies what is committed, and answers.
#include <algorithm>
#include <utility>

#include "base/formats.hpp"
#include "base/log.hpp"
#include "base/sha256.hpp"
#include "consensus/outdated.hpp"
#include "consensus/replica.hpp"

namespace mesh {
namespace {

const char* role_name(const Raft& raft) {
  if (raft.leads()) return "leader";
  if (raft.role() != RaftRole::follower) return "candidate";
  if (!raft.seated()) return "member";
  return votes(raft.log().seats(), raft.self()) ? "follower" : "standby";
}

/// Clients choose their ids, so no user's may stand for the request of another.
std::uint64_t request_id(const msg::Propose& propose) {
  if (propose.request == 0 || propose.user.empty()) return propose.request;
  constexpr std::size_t digits = 2 * sizeof propose.request;
  constexpr int hex = 16;
  const std::string hash = sha256(as_bytes(fmt::format("{} {}", propose.request, propose.user)));
  return std::stoull(hash.substr(0, digits), nullptr, hex);
}

}  // namespace

void Replica::serve(const Payload& payload, Context& context) {
  if (!loaded_) {
    defer(payload, context);
    return;
  }
  const bool known =
      dispatch<msg::Propose, msg::Read, msg::WatchLeadership, msg::ReplicaQuery, msg::HandOver>(
          payload, [&](auto one) { on(std::move(one), context); });
  if (!known) offer(payload, context.asker(), context);
}

bool Replica::offer(const Payload& message, const Asker& asker, Context& context) {
  if (!prepare(message)) {
    parked_.push_back({message, asker});
    parked_bytes_ += message.bytes().size();
    return true;
  }
  for (const std::unique_ptr<Machine>& machine : machines_) {
    if (machine->handle(message, asker, raft_->ready(), context)) return true;
  }
  return false;
}

void Replica::on(msg::Propose propose, Context& context) {
  if (!raft_->leads() || raft_->handing_over()) {
    context.reply(msg::NotLeader{});
    return;
  }
  const Payload command(propose.kind, std::move(propose.body));
  if (!rules_->knows(command)) {
    context.reply(failure(
        "the leader does not know the command {:#x}; run the same version of mesh everywhere",
        command.kind()));
    return;
  }
  if (const auto trouble = disk_trouble(context.now())) {
    context.reply(unavailable("the leader {}", *trouble));
    return;
  }
  const Petitioner from{context.sender().member, propose.user, propose.runs_member};
  const std::uint64_t request = request_id(propose);
  const Result<Payload> admitted = admit(command, from);
  if (!admitted) {
    // Its first try may have taken away the very thing that gave the right to it.
    context.reply(requests_.answer_to(request).value_or(admitted.error()));
    return;
  }
  const std::optional<MemberId> leaving = rules_->removes(command);
  if (const auto allowed = leaving ? vet_removal(*leaving) : Result<>{}; !allowed) {
    context.reply(allowed.error());
    return;
  }
  const auto index =
      raft_->propose({.request = request, .wall_ms = context.wall_ms(), .command = *admitted});
  if (!index) {
    context.reply(index.error());
    return;
  }
  const Position position{*index, raft_->term()};
  proposals_.push_back({position, context.asker(), context.now()});
  if (leaving) seating_.removal_appended(position);
  if (auto user = rules_->takes_names_for(command, from)) {
    naming_ = position;
    naming_user_ = std::move(*user);
  }
}

Result<Payload> Replica::admit(const Payload& command, const Petitioner& from) const {
  const std::optional<std::string> user = rules_->takes_names_for(command, from);
  const bool contested = user && *user != naming_user_ && naming_.term == raft_->term() &&
                         naming_.index > raft_->applied();
  Result<Payload> admitted = rules_->admit(command, from);
  if (contested || (!raft_->ready() && (user || !admitted))) {
    return unavailable("it has yet to apply earlier commands that bear on who may do this");
  }
  return admitted;
}

/// The desk has looked at who is reachable, but only the leader knows whose disk takes nothing.
Result<> Replica::vet_removal(MemberId leaving) const {
  const Seats& seats = raft_->log().seats();
  std::size_t staying = 0;
  std::string busy;
  for (const MemberId voter : seats.voters) {
    if (voter == leaving || !raft_->is_live(voter)) continue;
    if (raft_->busy_since(voter)) {
      busy += (busy.empty() ? "" : ", ") + rules_->name_of(voter);
    } else {
      ++staying;
    }
  }
  if (!votes(seats, leaving) || busy.empty() || staying > seats.voters.size() / 2) return {};
  return unavailable(
      "removing {} would leave {} of {} voters that can write, which is no quorum; first see to "
      "the disk of {}",
      rules_->name_of(leaving), staying, seats.voters.size(), busy);
}

void Replica::on(msg::Read read, Context& context) {
  Question question{.term = raft_->term(),
                    .stale = read.stale,
                    .body = {read.kind, std::move(read.body)},
                    .asker = context.asker(),
                    .from = {context.sender().member, std::move(read.user), read.runs_member}};
  if (Amount{parked_.size(), parked_bytes_}.reaches(settings_.waiting)) {
    context.reply(unavailable("the limit of {} reads already waits for its disk; try again",
                              settings_.waiting.entries));
  } else if (!raft_->leads()) {
    answer(question, context);
  } else if (Amount{questions_.size(), question_bytes_}.reaches(settings_.waiting)) {
    context.reply(unavailable("the limit of {} reads already waits for the voters; try again",
                              settings_.waiting.entries));
  } else {
    question.ticket = raft_->begin_read();
    question_bytes_ += question.body.bytes().size();
    questions_.push_back(std::move(question));
  }
}

void Replica::answer(const Question& question, Context& context) {
  const bool current = raft_->leads() && question.term == raft_->term();
  const bool has_state = loaded_ && raft_->seated() && raft_->applied() != 0;
  if (!current && !(question.stale && has_state)) {
    context.answer(question.asker, msg::NotLeader{});
    return;
  }
  const Result<Payload> admitted = rules_->admit(question.body, question.from);
  if (!admitted || admitted->is<msg::Done>()) {
    context.answer(question.asker, admitted ? *admitted : Payload{admitted.error()});
  } else if (admitted->is<msg::CommitLatencyQuery>()) {
    context.answer(question.asker, commit_times_.in_term(raft_->term()));
  } else if (!offer(*admitted, question.asker, context)) {
    context.answer(question.asker, failure("this member does not know the question {:#x}; run the "
                                           "same version of mesh everywhere",
                                           question.body.kind()));
  }
}

void Replica::on(const msg::WatchLeadership& /*watch*/, Context& context) {
  published_.reset();
  publish(context);
  const Address& watcher = context.sender();
  const bool told = watcher.role == Role::node || watcher.role == Role::roster;
  if (published_ && !told) context.reply(*published_);
}

void Replica::on(const msg::ReplicaQuery& /*query*/, Context& context) {
  const RaftLog& entries = raft_->log();
  context.reply(msg::ReplicaStatus{.role = role_name(*raft_),
                                   .term = raft_->term(),
                                   .leader = raft_->leader(),
                                   .commit = raft_->commit(),
                                   .applied = raft_->applied(),
                                   .last_term = entries.term(entries.last()),
                                   .last_index = entries.last(),
                                   .disk_trouble = disk_trouble(context.now()).value_or("")});
}

void Replica::on(const msg::HandOver& /*request*/, Context& context) {
  if (raft_->leads() && raft_->hand_over()) {
    awaiting_hand_over_.push_back(context.asker());
  } else {
    context.reply(msg::Done{});
  }
}

/// How far this version of mesh can apply the log. Skipping an entry would part it from the others.
Index Replica::last_understood(Index through) const {
  for (Index index = raft_->applied() + 1; index <= through; ++index) {
    const Entry& entry = raft_->log().at(index);
    const bool known = entry.type == EntryType::command ? rules_->knows(entry.command)
                                                        : entry.type <= EntryType::MAX;
    if (!known) return index - 1;
  }
  return through;
}

void Replica::apply_committed(Context& context) {
  if (!loaded_ || raft_->applied() == raft_->commit()) return;
  const RaftLog& entries = raft_->log();
  const Index reach = last_understood(
      std::min(raft_->commit(), entries.reach(raft_->applied(), settings_.apply_step)));
  Index last = raft_->applied();
  if (reach == last) {
    context.exit(fmt::format("entry {} of the fleet's log, of kind {:#x}, is from a newer mesh; {}",
                             last + 1, entries.at(last + 1).command.kind(), upgrade_advice));
    return;
  }
  msg::Persist persist;
  // What the machines ask for is held back, so that their rows reach the store first.
  Context held(context.self(), context.now(), context.wall_ms());
  Applying applying{.context = held, .changes = persist.changes};
  for (Index index = last + 1; index <= reach && prepare_entry(index, reach); ++index) {
    last = index;
    const Entry& entry = entries.at(index);
    if (entry.type != EntryType::command) continue;
    applying.index = index;
    applying.term = entry.term;
    applying.wall_ms = entry.wall_ms;
    applying.voters = entries.seats_at(index).voters;
    Payload outcome = apply(entry, applying);
    if (!proposals_.empty() && proposals_.front().position == Position{index, entry.term}) {
      commit_times_.add(entry.term, context.now() - proposals_.front().taken);
      held.answer(proposals_.front().asker, std::move(outcome));
      proposals_.pop_front();
    }
  }
  if (last == raft_->applied()) return;
  const Seats& seats = entries.seats_at(last);
  applying.put(raft_key::applied(), msg::RaftApplied{.index = last,
                                                     .term = entries.term(last),
                                                     .voters = seats.voters,
                                                     .standbys = seats.standbys,
                                                     .format = state_format});
  journal_.write(std::move(persist), context);
  pass_effects(held, context);
  raft_->set_applied(last);
  if (last == reach && last < raft_->commit()) settle_soon(context);
}

Payload Replica::apply(const Entry& entry, Applying& applying) {
  std::optional<Payload> outcome = requests_.answer_to(entry.request);
  if (outcome) return *outcome;
  for (const std::unique_ptr<Machine>& machine : machines_) {
    outcome = machine->apply(entry.command, applying);
    if (outcome) break;
  }
  if (!outcome) {
    outcome = failure("the command {:#x} is malformed; run the same version of mesh everywhere",
                      entry.command.kind());
  }
  if (entry.request != 0) requests_.record(entry.request, *outcome, applying);
  return *outcome;
}

void Replica::answer_waiting(Context& context) {
  const auto is_over = [&](Term term) { return !raft_->leads() || term != raft_->term(); };
  while (!proposals_.empty() && is_over(proposals_.front().position.term)) {
    context.answer(proposals_.front().asker, msg::NotLeader{});
    proposals_.pop_front();
  }
  while (!questions_.empty() &&
         (is_over(questions_.front().term) || raft_->may_read(questions_.front().ticket))) {
    answer(questions_.front(), context);
    question_bytes_ -= questions_.front().body.bytes().size();
    questions_.pop_front();
  }
  if (raft_->handing_over()) return;
  for (const Asker& asker : std::exchange(awaiting_hand_over_, {})) {
    if (raft_->leads()) log::warning("no other voter took over as leader");
    context.answer(asker, msg::Done{});
  }
}

}  // namespace mesh
