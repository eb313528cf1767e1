// The starts and stops of a simulated command, which writes to its folder while it runs.
#include <algorithm>

#include "world/runner.hpp"

namespace mesh::sim {
namespace {

constexpr Duration longest_linger = 1s;

}  // namespace

void Runner::start_command(Context& context) {
  expect(!copy_->running, "was told to start a command that runs");
  if (context.now() >= permit_) {
    return context.answer(asker_, msg::RunnerDown{.why = "it has no permit", .fenced = true});
  }
  ++runs_;
  fenced_ = copy_->overslept = false;
  linger_ = std::min({some_delay(), from_ms(work_.grace_ms), longest_linger});
  copy_->until = permit_ + linger_;
  copy_->running = true;
  world_.each_observer([&](Observer& observer) { observer.on_copy_run(*copy_); });
  beat(context);
  starter_ = asker_;
  take_time(
      start_.spec.front().port == 0 ? 100us : some_delay(),
      [this](Context& afterwards) {
        if (!starter_ || fenced_) return;
        afterwards.answer(*std::exchange(starter_, std::nullopt), msg::RunnerRunning{});
      },
      context);
}

/// Like a database, it writes once more when it gets its signal.
void Runner::stop_command(Then then, Context& context) {
  const Duration length = copy_->running ? std::min(some_delay(), from_ms(work_.grace_ms)) : 20us;
  ++runs_;
  take_time(
      length,
      [this, then = std::move(then)](Context& afterwards) {
        if (copy_->acts_at(afterwards.now())) change({});
        copy_->running = false;
        then(afterwards);
      },
      context);
}

void Runner::write_or_exit(Context& context) {
  if (!copy_->acts_at(context.now())) return;
  change({});
  if (std::exchange(host_.dooms_a_copy, false)) go_down({.why = "it exited with 1"}, context);
}

void Runner::fence_if_due(Context& context) {
  if (!copy_->running || fenced_ || context.now() < permit_) return;
  fenced_ = true;
  copy_->overslept = host_.woke > permit_;
  copy_->until = std::max(permit_, host_.woke) + linger_;
  later(
      copy_->until - context.now(),
      [this, run = runs_](Context& afterwards) {
        if (run != runs_ || !copy_->running) return;
        go_down({.why = "its permit ran out", .fenced = true}, afterwards);
      },
      context);
}

void Runner::go_down(const msg::RunnerDown& down, Context& context) {
  copy_->running = false;
  context.answer(std::exchange(starter_, std::nullopt).value_or(Asker{service_}), down);
}

}  // namespace mesh::sim
