// The executor's mail: the leader's orders, the workers' news and clients' questions.
#include "jobs/executor.hpp"

#include <algorithm>

#include "jobs/open_settings.hpp"
#include "schema/terminal.hpp"

namespace mesh {
namespace {

constexpr std::uint64_t executor_tick_timer = 1;
constexpr std::uint64_t flush_timer = 2;

std::optional<Address> worker_with(const std::map<JobLane, HeldJob>& jobs, JobId job,
                                   std::uint64_t position) {
  for (auto lane = jobs.lower_bound({job}); lane != jobs.end() && lane->first.job == job; ++lane) {
    if (const auto worker = lane->second.worker_with(position)) return worker;
  }
  return std::nullopt;
}

}  // namespace

void Executor::receive(const Envelope& mail, Context& context) {
  if (const auto request = mail.payload.as<msg::TerminalRequest>()) {
    if (const auto worker = worker_with(jobs_, request->job, 0)) {
      context.forward(context.asker(), *worker, mail.payload);
    } else {
      context.reply(msg::TerminalReply{.state = msg::TerminalState::absent});
    }
    return;
  }
  book_time(context.now());
  if (const auto exited = mail.payload.as<msg::Exited>()) {
    from_worker(exited->key, mail.payload, context);
    if (const auto held = shop_.contexts.extract(exited->key)) {
      shop_.used.remove(held.mapped(), 1);
      shop_.urgent = true;
    }
  } else if (mail.from.role == Role::worker || mail.from.role == Role::gpu_worker ||
             mail.from.role == Role::rank) {
    from_worker(mail.from.key, mail.payload, context);
  } else if (mail.from.role == Role::blobs || mail.from.role == Role::blob_disk) {
    from_blobs(mail.payload, context);
  } else {
    dispatch<msg::Grant, msg::EndLease, msg::Reporter, msg::Tick, msg::Cut, msg::RollCall,
             msg::Peek, msg::FleetView, msg::CheckJob, msg::ExecutorQuery, msg::BlobPinsQuery,
             msg::WarmRoom, msg::ExecutorStart>(mail.payload,
                                                [&](const auto& message) { on(message, context); });
  }
  advance(context);
}

void Executor::on(const msg::ExecutorStart& start, Context& context) {
  session_ = start.session;
  shop_.self = start.self.front();
  shop_.capacity = capacity_of(shop_.self);
  shop_.cores.offer(cpus_to_pin(shop_.self, {}));
  shop_.outbox.start(context.self().member, session_);
  context.send(local(Role::roster), msg::WatchFleet{});
}

void Executor::on(const msg::FleetView& fleet, Context& context) {
  for (const auto& member : fleet.members) {
    const msg::MemberRecord& record = member.record.front();
    if (record.id == context.self().member) draining_ = record.mode == msg::Mode::draining;
  }
  shop_.cores.offer(cpus_to_pin(shop_.self, fleet));
  rumoured_leader_ = fleet.leader;
  rumoured_term_ = fleet.term;
}

void Executor::on(const msg::RollCall& call, Context& context) {
  if (call.term < term_) return;
  term_ = call.term;
  shop_.leader = context.sender().member;
  for (auto& [id, job] : jobs_) job.forget_cuts();
  tell_leader(true, call.roll, context);
  shop_.outbox.redirect(shop_.leader);
}

void Executor::on(const msg::Grant& grant, Context& context) {
  if (grant.session != session_ || grant.term != term_) return;
  const JobLane lane{grant.job, grant.variant, grant.cards};
  auto place = jobs_.find(lane);
  if (place == jobs_.end() || grant.revision > place->second.revision()) {
    const auto spec = decode<msg::JobSpec>(grant.spec);
    if (!spec) return;
    if (place == jobs_.end()) {
      place = jobs_.try_emplace(lane, lane, *spec, grant.spec, shop_).first;
    } else {
      place->second.revise(*spec, grant.spec);
    }
  }
  HeldJob& job = place->second;
  job.take(grant, context);
  if (draining_) job.refuse(grant.lease, msg::Refusal::not_now, "draining");
  if (job.most_slots() < grant.slots) {
    job.refuse(grant.lease, msg::Refusal::no_room, "the grant is more than it offers");
  } else if (const std::string why = job.why_it_cannot_pin(); !why.empty()) {
    job.refuse(grant.lease, msg::Refusal::missing, why);
  }
}

void Executor::on(const msg::Cut& cut, Context& /*context*/) {
  HeldJob* job = holder_of(cut.lease);
  if (job != nullptr && cut.term == term_) job->cut(cut);
}

void Executor::on(const msg::EndLease& end, Context& /*context*/) {
  HeldJob* job = holder_of(end.lease);
  if (job != nullptr && end.term == term_) job->end(end.lease, end.job_over);
}

void Executor::on(const msg::Reporter& committed, Context& context) {
  shop_.outbox.confirm(committed, context.now());
  if (committed.session == session_) shop_.large_outputs.confirm(committed.serial, context);
}

void Executor::on(const msg::Tick& tick, Context& context) {
  if (tick.serial == flush_timer) {
    if (flush_set_ && *flush_set_ <= context.now()) flush_set_.reset();
    return;
  }
  tick_set_ = false;
  for (auto& [id, job] : jobs_) job.tick();
  tell_leader(true, 0, context);
  ask_about_warm_workers(context);
  // If only this executor has started again, and not its member, nothing else tells the leader.
  if (awaits_first_roll_call()) {
    context.send(remote(rumoured_leader_, Role::dispatcher),
                 msg::Holdings{.term = rumoured_term_, .session = session_});
  }
}

/// They have no lease whose end could tell them that their job is over.
void Executor::ask_about_warm_workers(Context& context) {
  if (context.now() - warm_asked_ < open_settings.warm_check) return;
  msg::WarmLanes warm;
  for (const auto& [lane, job] : jobs_) {
    if (!job.warm_workers().empty()) warm.lanes.emplace_back(lane.job, lane.variant, lane.cards, 0);
  }
  if (warm.lanes.empty()) return;
  warm_asked_ = context.now();
  context.send(remote(shop_.leader, Role::dispatcher), warm);
}

void Executor::on(const msg::WarmRoom& room, Context& context) {
  for (const msg::WarmLane& lane : room.lanes) {
    const auto job = jobs_.find({lane.job(), lane.variant(), lane.cards()});
    if (job != jobs_.end()) job->second.keep_warm(lane.room(), context);
  }
}

void Executor::on(const msg::Peek& peek, Context& context) {
  if (const auto worker = worker_with(jobs_, peek.job, peek.position)) {
    context.forward(context.asker(), *worker, peek);
  } else {
    context.reply(msg::Peeked{});
  }
}

void Executor::on(const msg::CheckJob& check, Context& context) {
  if (checks_.size() >= job_settings.max_checks) {
    context.reply(unavailable("it is checking {} jobs, which is the limit", checks_.size()));
    return;
  }
  checks_[++shop_.last_key] = context.asker();
  context.spawn(
      local(Role::worker, shop_.last_key),
      msg::WorkerStart{.spec = check.spec, .member_name = shop_.self.name, .check_only = true});
}

void Executor::on(const msg::ExecutorQuery& /*query*/, Context& context) {
  msg::ExecutorStatus status{.unconfirmed = shop_.outbox.unconfirmed_items()};
  for (const auto& [id, job] : jobs_) status.held += job.leases().size();
  context.reply(status);
}

void Executor::on(const msg::BlobPinsQuery& /*query*/, Context& context) {
  msg::BlobPins pins{.hashes = shop_.large_outputs.pinned()};
  for (const auto& [id, job] : jobs_) job.list_blobs(pins.hashes);
  context.reply(pins);
}

void Executor::from_worker(std::uint64_t key, const Payload& payload, Context& context) {
  if (const auto check = checks_.extract(key)) {
    const auto refused = payload.as<msg::WorkerRefused>();
    if (payload.is<msg::WorkerReady>()) {
      context.answer(check.mapped(), msg::Done{});
    } else {
      context.answer(check.mapped(), failure("{}", refused ? refused->why : "a worker failed"));
    }
    return;
  }
  const auto owner = shop_.owners.find(key);
  if (owner == shop_.owners.end()) return;
  HeldJob& job = jobs_.at(owner->second);
  dispatch<msg::WorkerResults, msg::WorkerUse, msg::WorkerTrimmed, msg::WorkerReady,
           msg::WorkerWidth, msg::WorkerRefused, msg::Exited>(payload, [&](auto&& message) {
    job.on(key, std::forward<decltype(message)>(message), context);
  });
}

void Executor::from_blobs(const Payload& answer, Context& context) {
  if (shop_.large_outputs.awaits(context.tag())) {
    shop_.large_outputs.on_answer(answer, context);
  } else if (const auto owner = shop_.owners.extract(context.tag())) {
    const auto job = jobs_.find(owner.mapped());
    if (job != jobs_.end()) job->second.on_fetched(answer, context.tag());
  }
}

/// It ticks while it holds anything, so after a longer gap its host was suspended, and its leases
/// have gone to others.
void Executor::book_time(Instant now) {
  const auto elapsed = std::chrono::floor<std::chrono::microseconds>(now - booked_);
  booked_ += elapsed;
  const Duration held = std::min<Duration>(elapsed, job_settings.loss_timeout);
  for (auto& [id, job] : jobs_) job.book_time(static_cast<std::uint64_t>(held / 1us), now);
}

HeldJob* Executor::holder_of(LeaseId lease) {
  for (auto& [id, job] : jobs_) {
    if (job.leases().contains(lease)) return &job;
  }
  return nullptr;
}

void Executor::advance(Context& context) {
  for (LeaseRun& secured : shop_.large_outputs.proceed(context)) {
    HeldJob& job = *holder_of(secured.lease);
    job.on_secured(std::move(secured));
  }
  std::vector<HeldJob*> by_rank;
  by_rank.reserve(jobs_.size());
  for (auto& [id, job] : jobs_) by_rank.push_back(&job);
  std::stable_sort(by_rank.begin(), by_rank.end(), [](const HeldJob* left, const HeldJob* right) {
    return left->rank() < right->rank();
  });
  CardSet awaited = 0;
  for (HeldJob* job : by_rank) {
    job->advance(context);
    awaited |= job->cards_awaited();
  }
  for (HeldJob* job : by_rank) job->yield(awaited, context);
  Resources taken{shop_.used.cpus, shop_.used.mem_bytes};
  for (HeldJob* job : by_rank) job->keep_warm_beside(taken, context);
  std::erase_if(jobs_, [](const auto& one) { return one.second.gone(); });
  // The lease goes first: its end lets the leader lend, which should not wait behind a large
  // report.
  if (std::exchange(shop_.urgent, false)) tell_leader(false, 0, context);
  shop_.outbox.flush(context);
  set_timers(context);
}

void Executor::tell_leader(bool all, std::uint64_t roll, Context& context) {
  msg::Holdings holdings{.term = term_, .session = session_, .roll = roll};
  for (auto& [id, job] : jobs_) job.tell(all, roll != 0, context.now(), holdings.leases);
  for (const auto& [device, millis] : shop_.used.cards) {
    holdings.cards.emplace_back(context.self().member, device, static_cast<std::uint32_t>(millis));
  }
  const bool has_card_news = told_cards_ != shop_.used.cards || (all && !told_cards_.empty());
  told_cards_ = shop_.used.cards;
  if (roll != 0 || !holdings.leases.empty() || has_card_news) {
    context.send(remote(shop_.leader, Role::dispatcher), holdings);
  }
}

void Executor::set_timers(Context& context) {
  const bool holds = !jobs_.empty() || !shop_.contexts.empty();
  if ((holds || awaits_first_roll_call()) && !std::exchange(tick_set_, true)) {
    context.after(job_settings.tick, msg::Tick{.serial = executor_tick_timer});
  }
  const auto due = shop_.outbox.due();
  if (due && (!flush_set_ || *due < *flush_set_)) {
    flush_set_ = due;
    context.after(*due - context.now(), msg::Tick{.serial = flush_timer});
  }
}

}  // namespace mesh
