// One incarnation of a rank: fetching its checkpoint, its run, its marks and its end.
#include <algorithm>

#include "blobs/transfer.hpp"
#include "gangs/rank.hpp"
#include "gangs/settings.hpp"

namespace mesh {
namespace {

using msg::RankPhase;

constexpr std::uint64_t fetch_tags = 2 * CheckpointStore::first_tag;

msg::RankBegin begin_of(const RankSeat& seat, MemberId self) {
  const std::vector<msg::RankPlace>& places = seat.orders.places;
  msg::RankBegin begin{.launch = seat.launch,
                       .incarnation = seat.incarnation,
                       .rank = seat.rank,
                       .ranks = seat.spec.ranks,
                       .master_address = seat.orders.master_address,
                       .master_port = seat.orders.master_port};
  for (std::size_t other = 0; other < places.size(); ++other) {
    if (places[other].member() != self) continue;
    ++begin.local_ranks;
    if (other < seat.rank) ++begin.local_rank;
  }
  return begin;
}

}  // namespace

void RankActor::begin_life(Context& context) {
  const msg::RankRecord& own = seat_.orders.own.front();
  seat_.launch = seat_.orders.launch;
  seat_.incarnation = checkin_.incarnation = own.incarnation;
  checkin_.phase = RankPhase::running;
  life_ = {.began = context.now()};
  // The launch may be over before this seat has heard of it.
  if (notice_ || !seat_.orders.running || seat_.orders.over) return;
  if (own.checkpoint.empty()) return run({}, context);
  life_->origin = own.checkpoint.front();
  fetch(context);
}

void RankActor::fetch(Context& context) {
  life_->asked = true;
  context.send(local(Role::blobs),
               msg::BlobFetch{.hash = life_->origin.hash, .holders = life_->origin.holders},
               fetch_tags + seat_.incarnation);
}

void RankActor::on_fetched(const Payload& answer, Context& context) {
  if (retiring_ || !is_at(LifeStage::fetching)) return;
  if (context.tag() != fetch_tags + seat_.incarnation) return;
  life_->asked = false;
  if (const auto here = answer.as<msg::BlobHere>()) return run(here->path, context);
  const Duration patience = seat_.spec.programs.empty() ? gang_settings.command_fetch_patience
                                                        : gang_settings.program_fetch_patience;
  const Duration waited = context.now() - life_->began;
  const msg::Failure failure = answer.as<msg::Failure>().value_or(msg::Failure{});
  if (found_no_holder(failure)) {
    if (waited < patience) return;
    checkin_.why = "its checkpoint is not to be had: " + failure.message;
    stop_life(RankPhase::lapsed, {}, context);
  } else if (waited >= std::min(patience, gang_settings.room_patience)) {
    // A lapse would cost all ranks a checkpoint that another member can still fetch.
    refuse({.refusal = msg::Refusal::no_room,
            .why = "it cannot take in the rank's checkpoint: " + failure.message},
           context);
    context.send(seat_.worker(), msg::WorkerRetire{});
  }
}

void RankActor::run(const std::string& checkpoint, Context& context) {
  life_->stage = LifeStage::running;
  life_->names = MarkNames{life_->origin.name};
  msg::RankBegin begin = begin_of(seat_, context.self().member);
  begin.checkpoint = checkpoint;
  begin.checkpoint_name = life_->origin.name;
  context.send(seat_.worker(), begin);
  context.send(seat_.worker(), msg::WorkerAssign{.batch = seat_.incarnation,
                                                 .range = assign_->range,
                                                 .attempt = seat_.orders.attempt,
                                                 .cpus = assign_->cpus});
  pmi_.begin(seat_, context);
  outlet_.begin(seat_);
  if (!seat_.spec.programs.empty()) postbox_.begin(!checkpoint.empty(), parts(context));
  inlet_.begin(seat_, context);
}

/// The first reason stands.
void RankActor::stop_life(RankPhase ending, const msg::WorkerAbort& how, Context& context) {
  if (life_->stage > LifeStage::running || std::exchange(life_->aborted, true)) return;
  life_->ending = ending;
  if (life_->stage == LifeStage::fetching) {
    life_->stage = LifeStage::settling;
    return;
  }
  context.send(
      seat_.worker(),
      msg::WorkerAbort{.batch = seat_.incarnation, .signal = how.signal, .grace_ms = how.grace_ms});
}

void RankActor::follow_life(Context& context) {
  const msg::GangOrders& orders = seat_.orders;
  const bool is_current = ordered() == seat_.incarnation;
  if (!seat_.spec.programs.empty()) follow_program(context);
  if (notice_ && !postbox_.is_leaving()) stop_life(RankPhase::evicted, *notice_, context);
  if (!is_current || !orders.running || orders.over) stop_life(RankPhase::stopped, {}, context);

  const std::uint64_t marked = is_current ? orders.own.front().marked : 0;
  std::erase_if(checkin_.checkpoints, [&](const auto& one) { return one.serial <= marked; });
  if (life_->marking != 0 && (marked >= life_->marking || !is_current || orders.over)) {
    context.send(seat_.worker(), msg::RankMarked{.failure = why_not_marked(marked)});
    life_->marking = 0;
  }

  for (LeaseRun& secured : files_.proceed(context)) {
    checkin_.result = {std::move(secured.run)};
    life_->securing = false;
  }
  const bool is_replayed =
      replays(seat_.spec) && life_->ending != RankPhase::exited && orders.running && !orders.over;
  if (life_->stage >= LifeStage::settling && !is_replayed && postbox_.is_safe()) {
    outlet_.finish(seat_, context);
  }
  if (life_->stage != LifeStage::settling || !is_settled()) return;
  life_->stage = LifeStage::ended;
  checkin_.phase = life_->ending;
}

std::string RankActor::why_not_marked(std::uint64_t marked) const {
  if (marked < life_->marking) return "its gang has ended";
  const auto has_it = [&](const std::vector<msg::RankCheckpoint>& kept) {
    return !kept.empty() && kept.back().hash == life_->lone_hash;
  };
  const msg::RankRecord& own = seat_.orders.own.front();
  if (life_->lone_hash.empty() || has_it(own.marks) || has_it(own.checkpoint)) return {};
  return "no second member took a copy of it, so the last one stands; see `mesh status` on the "
         "others for their room";
}

/// A program that must leave spends its grace period on a checkpoint, and gets no second one.
void RankActor::follow_program(Context& context) {
  const msg::GangOrders& orders = seat_.orders;
  const bool goes_on = ordered() == seat_.incarnation && orders.running && !orders.over;
  if (notice_ && goes_on && replays(seat_.spec) && !life_->aborted) {
    const std::uint64_t grace_ms =
        notice_->grace_ms < 0 ? seat_.spec.grace_ms : static_cast<std::uint64_t>(notice_->grace_ms);
    postbox_.leave(from_ms(grace_ms), parts(context));
    if (!postbox_.is_leaving()) stop_life(RankPhase::evicted, {.grace_ms = 0}, context);
  }
  postbox_.advance(parts(context));
  postbox_.report(checkin_);
  if (const auto lapse = postbox_.lapse(); lapse && is_at(LifeStage::running) && !life_->aborted) {
    checkin_.lapse = lapse->cause;
    checkin_.why = lapse->why;
    stop_life(RankPhase::lapsed, {.grace_ms = 0}, context);
  }
  const bool has_gone = life_->stage >= LifeStage::settling;
  if (has_gone && (!goes_on || life_->ending != RankPhase::exited)) postbox_.end();
}

bool RankActor::is_settled() const {
  return !life_->securing && postbox_.is_safe() && outlet_.committed();
}

void RankActor::hear(const msg::RankPrepared& prepared, Context& /*context*/) {
  if (!std::exchange(asked_port_, false) || life_) return;
  checkin_.port = prepared.port;
  checkin_.phase = RankPhase::ready;
}

void RankActor::hear(const msg::RankPrinted& printed, Context& context) {
  if (is_at(LifeStage::running)) outlet_.print(printed.stream, printed.bytes, seat_, context);
}

void RankActor::hear(msg::WorkerResults results, Context& context) {
  if (!is_at(LifeStage::running) || results.batch != seat_.incarnation) return;
  if (!results.runs.empty() && life_->ending != RankPhase::lapsed) {
    life_->ending = RankPhase::exited;
    msg::Run& result = results.runs.front();
    result.variant = variant_;
    pmi_.judge(result);
    life_->succeeded = result.notes.empty() || !result.notes.front().failed;
    life_->securing = LargeOutputs::needed_for(result);
    if (life_->securing) {
      files_.secure({seat_.job, seat_.lease, std::move(result)}, seat_.incarnation, context);
    } else {
      checkin_.result = {std::move(result)};
    }
  }
  if (!results.ended) return;
  life_->stage = LifeStage::settling;
  life_->marking = 0;
  store_.give_up();
  pmi_.end();
  postbox_.process_ended(life_->succeeded, parts(context));
  inlet_.end(seat_, context);
}

void RankActor::hear(const msg::RankUnrestorable& unrestorable, Context& /*context*/) {
  if (!is_at(LifeStage::running) || life_->aborted) return;
  life_->ending = RankPhase::lapsed;
  life_->aborted = true;
  checkin_.why = unrestorable.why.substr(0, gang_settings.max_why_bytes);
}

/// One that the process could not pack still takes its number.
void RankActor::hear(const msg::RankMark& mark, Context& context) {
  if (!is_at(LifeStage::running) || life_->marking != 0) return;
  msg::RankCheckpoint draft = life_->names.next(mark);
  if (mark.path.empty()) {
    context.send(seat_.worker(), msg::RankMarked{.failure = "its folder could not be packed"});
    return;
  }
  life_->marking = draft.serial;
  store_.store(mark.path, std::move(draft), context);
}

void RankActor::on_stored(Result<msg::RankCheckpoint> stored, Context& context) {
  postbox_.on_stored(stored, parts(context));
  if (stored) {
    if (life_) life_->lone_hash = stored->holders.size() < 2 ? stored->hash : "";
    checkin_.checkpoints.push_back(std::move(*stored));
  } else if (life_ && std::exchange(life_->marking, 0) != 0) {
    context.send(seat_.worker(), msg::RankMarked{.failure = stored.error().message});
  }
}

}  // namespace mesh
