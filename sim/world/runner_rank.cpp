// The steps of a simulated rank of a lockstep group.
#include "world/rank_program.hpp"
#include "world/runner.hpp"

namespace mesh::sim {

/// It takes `burst` steps back to back and then waits its period, or for good if it has none.
void Runner::on(const msg::RunnerStep& step, Context& context) {
  expect(copy_->seat && copy_->running && !step_, "was allowed a step that it cannot take");
  if (!copy_->seat) return;
  step_ = step;
  step_is_due_ = step.step % (conduct_.burst + 1) != conduct_.burst;
  if (step_is_due_ || conduct_.period_ms == 0) return;
  later(
      from_ms(conduct_.period_ms),
      [this, number = step.step](Context&) {
        if (step_ && step_->step == number) step_is_due_ = true;
      },
      context);
}

void Runner::on(const msg::RunnerHurry& hurry, Context& /*context*/) {
  if (step_ && step_->step == hurry.step) hurried_ = true;
}

void Runner::take_rank_step(Context& context) {
  View& view = *copy_->view;
  ++view.steps;
  view.digest = digest_after(view.digest, copy_->seat->rank, step_->messages);
  change({.step = &*step_, .overfills = !has_room()});
  if (std::exchange(host_.dooms_a_copy, false)) {
    return fail(msg::Trouble::crashed, "it was meant to", 0, context);
  }
  msg::RunnerTurn turn;
  if (world_.services_produce) send_on_outputs(turn);
  const msg::RunnerStepped stepped{
      .step = step_->step,
      .messages = messages_of(view.digest, copy_->seat->peers.size(), copy_->instance)};
  const Duration length = work_length() + std::exchange(host_.next_call_hangs, {});
  call_ends_ = context.now() + length;
  later(
      length,
      [this, turn, stepped, length](Context& afterwards) {
        call_ends_.reset();
        step_.reset();
        hurried_ = false;
        ++measured_.steps;
        measured_.step_ns += static_cast<std::uint64_t>(length.count());
        if (!turn.sent.empty()) afterwards.send(service_, turn);
        afterwards.send(service_, stepped);
      },
      context);
}

}  // namespace mesh::sim
