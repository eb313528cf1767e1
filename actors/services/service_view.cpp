// A copy's view on its way out or in: the rounds of a move, and checkpoints.
#include "base/log.hpp"
#include "services/service.hpp"
#include "services/settings.hpp"

namespace mesh {

void Service::on(const msg::ServiceRound& round, Context& context) {
  if (round.move != assignment_.move || assignment_.duty == msg::Duty::arrive) return;
  round_ = round;
  round_asker_ = context.asker();
  if (round.final) held_for_ = round.move;
}

void Service::begin_round(Context& context) {
  if (!round_ || (round_->final && motion_ != Motion::stopped)) return;
  context.send(runner(), msg::RunnerRound{.first = round_->first}, raw(round_->move));
  round_.reset();
}

void Service::on(const msg::RunnerRoundBegun& begun, Context& context) {
  if (MoveId{context.tag()} != assignment_.move) return;
  report_.view_bytes = static_cast<std::int64_t>(begun.view_bytes);
  context.answer(round_asker_,
                 msg::ViewRound{.chunks = begun.chunks,
                                .bytes = begun.bytes,
                                .view_bytes = begun.view_bytes,
                                .traffic = held_for_ == MoveId::none ? Bytes{} : traffic()});
}

void Service::on(const msg::ServiceAwait& /*await*/, Context& context) {
  if (stage_ == Stage::awaiting_view) {
    context.reply(msg::Done{});
  } else {
    transfer_ = context.asker();
  }
}

void Service::on(const msg::ServiceRestore& restore, Context& context) {
  if (stage_ != Stage::awaiting_view) return;
  stage_ = Stage::restoring;
  transfer_ = context.asker();
  source_stopped_ = Instant{Duration{restore.stopped_ns}};
  report_.view_bytes = static_cast<std::int64_t>(restore.view_bytes);
  take_traffic(restore.traffic);
  context.send(runner(), msg::RunnerRestore{.view_bytes = restore.view_bytes});
}

bool Service::is_settled() const {
  const auto& committed = assignment_.checkpoint;
  return report_.stored.empty() ||
         (!committed.empty() && committed.front().hash == report_.stored.front().hash);
}

Instant Service::stores_at(Instant now) const {
  const bool is_retry = draft_.final;
  if (winding_up()) return is_retry ? store_at_ : now;
  // Each checkpoint is committed before the next is made, so that none is left unnamed.
  const bool periodic = spec().checkpoint_every_ms != 0 && is_settled() &&
                        motion_ == Motion::running && assignment_.move == MoveId::none;
  return periodic ? store_at_ : Instant::max();
}

/// Takes a checkpoint one step on, and says when it next has to look.
Instant Service::store(Context& context) {
  if (storing_ == Storing::no && !for_good_) {
    const Instant now = context.now();
    const Instant due = barrier_.seated() ? barrier_stores_at(now) : stores_at(now);
    if (now < due) return due;
    uncommitted_ = is_settled() ? 0 : uncommitted_ + 1;
    storing_ = Storing::wanted;
  }
  if (storing_ == Storing::wanted && motion_ == Motion::stopped) {
    storing_ = Storing::saving;
    draft_ = {
        .instance = instance().id,
        .serial = ++stores_,
        .layout = spec().layout,
        .final = barrier_.seated() ? barrier_.next() == StepBarrier::Next::halt : winding_up(),
        .killed = report_.killed,
        .steps = barrier_.steps()};
    context.send(runner(), msg::RunnerSave{.traffic = traffic()});
  }
  return Instant::max();
}

void Service::on(const msg::RunnerSaved& saved, Context& context) {
  storing_ = Storing::adopting;
  draft_.view_bytes = saved.view_bytes;
  report_.view_bytes = static_cast<std::int64_t>(saved.view_bytes);
  ask_blobs(msg::BlobAdopt{.path = saved.path}, context);
}

void Service::on(const msg::BlobSecured& secured, Context& context) {
  awaits_blobs_ = false;
  storing_ = Storing::no;
  store_at_ = context.now() + from_ms(spec().checkpoint_every_ms);
  draft_.holders = secured.holders;
  report_.stored = {draft_};
  if (short_lives_ == 0) report_.why.clear();
}

void Service::storing_failed(const std::string& why, Instant now) {
  storing_ = Storing::no;
  store_at_ = now + (draft_.final ? service_settings.retry : from_ms(spec().checkpoint_every_ms));
  report_.why = fmt::format("its view could not be stored: {}", why);
  log::warning("the service {}: {}", spec().name, report_.why);
}

Bytes Service::traffic() const {
  msg::Traffic all{.callers = calls_.records(), .inbox = barrier_.inbox()};
  channels_.save(all);
  return encode(all).copy();
}

void Service::take_traffic(const Bytes& bytes) {
  msg::Traffic all = decode<msg::Traffic>(bytes).value_or(msg::Traffic{});
  barrier_.restore(std::move(all.inbox));
  calls_.restore(all.callers);
  channels_.restore(std::move(all), instance().lineage);
  channels_.connect(assignment_.channels, assignment_.duty != msg::Duty::arrive);
}

}  // namespace mesh
