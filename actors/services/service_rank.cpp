// A copy that is a rank of a lockstep group: it steps, stores and stops only at barriers.
#include "services/service.hpp"
#include "services/settings.hpp"

namespace mesh {

using Next = StepBarrier::Next;

void Service::on(msg::StepMail mail, Context& context) {
  barrier_.take(std::move(mail), context.sender().member);
}

void Service::on(const msg::StepAsk& ask, Context& context) {
  barrier_.answer(ask, context);
}

void Service::on(msg::RunnerStepped stepped, Context& context) {
  const StepBarrier::Vote vote{.store = wants_checkpoint(context.now()), .halt = winding_up()};
  if (const auto sound = barrier_.end_step(std::move(stepped), vote, context); !sound) {
    end(msg::Trouble::crashed, sound.error().message, {.at_once = true}, context);
  }
}

/// One that some rank failed to store is never committed, so the next cannot wait for that. It
/// waits longer each time instead, which keeps the blobs that nothing names few.
bool Service::wants_checkpoint(Instant now) const {
  const Duration wait = is_settled() ? Duration{}
                                     : backed_off(service_settings.first_uncommitted_wait,
                                                  uncommitted_, service_settings.ban);
  return spec().checkpoint_every_ms != 0 && storing_ == Storing::no && now >= store_at_ + wait;
}

Instant Service::barrier_stores_at(Instant now) const {
  const Next next = barrier_.next();
  if (next == Next::halt) return draft_.final ? store_at_ : now;
  return next == Next::store && draft_.steps != barrier_.steps() ? now : Instant::max();
}

/// Says when it next has to look.
Instant Service::keep_step(Context& context) {
  if (motion_ == Motion::running && !should_stand_still() && barrier_.next() != Next::wait) {
    context.send(runner(), barrier_.begin_step());
    hurried_ = false;
  }
  report_.halted = barrier_.next() == Next::halt;
  if (report_.halted) report_.steps = barrier_.steps();
  const auto awaited = barrier_.awaited(context.now());
  report_.awaited = awaited ? static_cast<std::int32_t>(*awaited) : -1;
  const Instant due = barrier_.ask_again(context);
  return std::min(due, reach_last_barrier(context));
}

/// Whether the others will come is for the scheduler to judge. But a member that is stopping cannot
/// wait for that without end.
Instant Service::reach_last_barrier(Context& context) {
  const Instant now = context.now();
  const bool halting = !report_.halted && (winding_up() || barrier_.halt_is_asked());
  if (halting && barrier_.stepping() && !std::exchange(hurried_, true)) {
    context.send(runner(), msg::RunnerHurry{.step = barrier_.steps()});
  }
  const bool holds_up = barrier_.stepping() && now < permit_until_;
  if (!halting || (!holds_up && !parking_)) {
    halt_by_.reset();
    return Instant::max();
  }
  if (!halt_by_) {
    halt_by_ = now + from_ms(work_of(spec()).grace_ms) + service_settings.stop_patience;
  }
  const Instant limit =
      parking_ ? std::min(*halt_by_, permit_until_ + service_settings.parting_wait) : *halt_by_;
  if (now < limit) return limit;
  if (holds_up) {
    end(msg::Trouble::crashed, "it hung, and was killed", {.at_once = true}, context);
  } else {
    end(msg::Trouble::none, "its member stopped before the ranks could reach a barrier",
        {.at_once = true}, context);
  }
  return Instant::max();
}

}  // namespace mesh
