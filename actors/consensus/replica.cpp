// Feeds Raft its inputs, and carries its effects to the store, the peers and the local actors.
#include "consensus/replica.hpp"

#include <algorithm>
#include <utility>

#include "base/log.hpp"
#include "base/units.hpp"

namespace mesh {

void pass_effects(Context& from, Context& to) {
  for (Effect& effect : from.effects()) to.effects().push_back(std::move(effect));
}

Replica::Replica(std::vector<std::unique_ptr<Machine>> machines,
                 std::unique_ptr<CommandRules> rules, const ConsensusSettings& settings)
    : machines_(std::move(machines)),
      rules_(std::move(rules)),
      settings_(settings),
      seating_(settings) {
  for (const std::unique_ptr<Machine>& machine : machines_) {
    for (const msg::Space space : machine->restores_from()) restorers_[space] = machine.get();
    for (const msg::Space space : machine->recalls_from()) restorers_[space] = machine.get();
  }
}

void Replica::receive(const Envelope& envelope, Context& context) {
  const Payload& payload = envelope.payload;
  if (raft_) {
    raft_->set_time(context.now());
    raft_->set_disk(disk_health(context.now()));
  }
  const bool from_peer =
      envelope.from.role == Role::replica && envelope.from.member != context.self().member;
  // Peers repeat themselves, so nothing of theirs needs keeping until the log is loaded.
  if (from_peer && !raft_) return;
  const bool handled =
      (from_peer && raft_->receive(envelope.from.member, payload)) || receive_own(payload, context);
  if (!handled) serve(payload, context);
  if (!raft_) return;
  // The requests that wait in the mailbox share one write, one append and one round.
  if (payload.is<msg::Propose>() || payload.is<msg::Read>()) {
    settle_soon(context);
  } else {
    settle(context);
  }
}

bool Replica::receive_own(const Payload& payload, Context& context) {
  return dispatch<msg::ReplicaTimer, msg::Persisted, msg::SpanRows, msg::Candidates,
                  msg::SnapshotChunk, msg::SnapshotProgress, msg::PersistStalled,
                  msg::ReplicaStart>(
      payload, [&](auto&& one) { on(std::forward<decltype(one)>(one), context); });
}

void Replica::on(const msg::ReplicaStart& start, Context& context) {
  if (load_tag_ != 0) return;
  const auto now = static_cast<std::uint64_t>(context.now().time_since_epoch().count());
  Random random(start.seed ^ now ^ (raw(context.self().member) << 48U));
  start_ = {.found = start.found, .seed = random.next()};
  // Answers that were meant for an earlier replica of this member must match nothing here.
  last_tag_ = random.next() >> 1U;
  journal_ = Journal(random.next() >> 1U);
  context.send(local(Role::store), msg::CloseView{});
  begin_loading(context);
}

void Replica::on(const msg::ReplicaTimer& timer, Context& context) {
  if (timer.alarm == msg::ReplicaAlarm::settle) settle_queued_ = false;
  if (timer.alarm == msg::ReplicaAlarm::load && timer.serial == load_tag_) read_page(context);
  if (timer.alarm == msg::ReplicaAlarm::load && timer.serial == fill_tag_) read_fill(context);
  if (timer.alarm == msg::ReplicaAlarm::deadline) {
    alarms_.erase(Instant{Duration{static_cast<std::int64_t>(timer.serial)}});
    if (raft_) raft_->tick();
  }
}

void Replica::on(const msg::Candidates& candidates, Context& context) {
  const Seating::News news = seating_.update(candidates, context.now());
  if (!raft_) return;
  for (const MemberId member : news.lost) raft_->member_lost(member);
  for (const MemberId member : news.returned) raft_->member_returned(member);
}

void Replica::on(const msg::Persisted& persisted, Context& context) {
  if (const auto serial = journal_.on(persisted, context.now())) raft_->written(*serial);
  receiver_.report(journal_, context);
}

void Replica::on(const msg::PersistStalled& stalled, Context& /*context*/) {
  journal_.on(stalled);
}

void Replica::on(msg::SpanRows page, Context& context) {
  if (page.damaged) {
    context.exit(page.failure);
  } else if (context.tag() == load_tag_) {
    take_page(page, context);
  } else if (context.tag() == fill_tag_) {
    take_fill(page, context);
  } else if (const auto fetch = fetches_.extract(context.tag())) {
    std::vector<Entry> entries;
    for (const msg::Row& row : page.rows) {
      auto entry = entry_in(row);
      if (!entry || row.key.c() != fetch.mapped().first + entries.size()) break;
      entries.push_back(std::move(*entry));
    }
    raft_->fetched(fetch.mapped().follower, fetch.mapped().first, entries);
  } else {
    const auto sender = std::find_if(senders_.begin(), senders_.end(), [&](const auto& one) {
      return one.second.transfer() == context.tag();
    });
    if (sender != senders_.end()) sender->second.on(std::move(page), context);
  }
}

void Replica::on(msg::SnapshotChunk chunk, Context& context) {
  if (raft_) receiver_.on(context.sender().member, std::move(chunk), *raft_, journal_, context);
}

void Replica::on(const msg::SnapshotProgress& progress, Context& context) {
  const auto sender = senders_.find(context.sender().member);
  if (sender != senders_.end()) sender->second.on(progress, context.now());
}

DiskHealth Replica::disk_health(Instant now) const {
  if (journal_.stall()) return DiskHealth::failing;
  const bool behind =
      journal_.silence(now) >= settings_.disk_patience ||
      journal_.backlog().reaches(settings_.backlog) ||
      raft_->log().between(raft_->applied(), raft_->commit()).reaches(settings_.backlog);
  return behind ? DiskHealth::behind : DiskHealth::fine;
}

/// What keeps the disk from taking writes, in words that follow the member's name.
std::optional<std::string> Replica::disk_trouble(Instant now) const {
  if (journal_.silence(now) < settings_.disk_patience || journal_.stall()) return journal_.stall();
  return fmt::format("has waited over {} for its disk to finish a write; check that disk",
                     format_duration(settings_.disk_patience));
}

void Replica::settle_soon(Context& context) {
  if (std::exchange(settle_queued_, true)) return;
  context.after({}, msg::ReplicaTimer{.alarm = msg::ReplicaAlarm::settle});
}

void Replica::settle(Context& context) {
  raft_->set_disk(disk_health(context.now()));
  // Entries go to the store before the rows that they lead to.
  perform_raft_effects(context);
  apply_committed(context);
  seating_.register_reached(rules_->members_version());
  if (const auto seats = seating_.next(*raft_, context.now())) raft_->change_seats(*seats);
  perform_raft_effects(context);
  send_snapshots(context);
  publish(context);
  answer_waiting(context);
  recall(context);
  arm_timer(context);
}

void Replica::perform_raft_effects(Context& context) {
  RaftEffects effects = raft_->take_effects();
  if (effects.write) journal_.write(*effects.write, context);
  if (effects.write && effects.write->install) {
    log::info("installing a snapshot at index {}", raft_->applied());
    begin_loading(context);
  }
  for (RaftMail& mail : effects.mail) {
    context.send(remote(mail.to, Role::replica), std::move(mail.payload));
  }
  for (const RaftFetch& fetch : effects.fetches) {
    fetches_.emplace(++last_tag_, fetch);
    context.send(local(Role::store),
                 msg::ReadSpan{.first = raft_key::entry(fetch.first),
                               .last = raft_key::entry(fetch.last),
                               .max_bytes = UINT64_MAX},
                 last_tag_);
  }
}

void Replica::send_snapshots(Context& context) {
  const auto& followers = raft_->followers();
  for (auto place = senders_.begin(); place != senders_.end();) {
    SnapshotSender& sender = place->second;
    const auto follower = followers.find(place->first);
    const bool wanted = sender.term() == raft_->term() && follower != followers.end() &&
                        follower->second.state == Progress::State::snapshot &&
                        sender.index() >= raft_->log().base().index && raft_->is_live(place->first);
    if (wanted) sender.advance(context);
    if (wanted && !sender.ended()) {
      ++place;
      continue;
    }
    sender.close(context);
    raft_->snapshot_ended(place->first);
    place = senders_.erase(place);
  }
  for (const auto& [member, follower] : followers) {
    if (follower.state != Progress::State::snapshot || senders_.contains(member)) continue;
    senders_
        .try_emplace(member, member, raft_->term(), ++last_tag_, raft_->applied(), settings_,
                     context.now())
        .first->second.advance(context);
  }
}

void Replica::publish(Context& context) {
  msg::Leadership leadership{
      .term = raft_->term(), .leader = raft_->leader(), .ready = loaded_ && raft_->ready()};
  if (raft_->seated() || raft_->leader() != MemberId::none) {
    leadership.voters = raft_->log().seats().voters;
    leadership.standbys = raft_->log().seats().standbys;
  }
  if (published_ == leadership) return;
  if (leadership.ready && !(published_ && published_->ready)) {
    log::info("leading in term {}", raw(leadership.term));
  }
  const Payload payload = leadership;
  context.send(local(Role::node), payload);
  context.send(local(Role::roster), payload);
  published_ = std::move(leadership);
}

void Replica::arm_timer(Context& context) {
  const auto deadline = raft_->deadline();
  if (!deadline || (!alarms_.empty() && *alarms_.begin() <= *deadline)) return;
  alarms_.insert(*deadline);
  const auto serial = static_cast<std::uint64_t>(deadline->time_since_epoch().count());
  context.after(*deadline - context.now(),
                msg::ReplicaTimer{.alarm = msg::ReplicaAlarm::deadline, .serial = serial});
}

}  // namespace mesh
