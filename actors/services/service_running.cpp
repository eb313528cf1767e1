// When a loaded copy runs, and what passes through it while it does.
#include "base/log.hpp"
#include "base/units.hpp"
#include "services/service.hpp"
#include "services/settings.hpp"

namespace mesh {
namespace {

/// Negative when there was none.
double mean_us(std::uint64_t total_ns, std::uint64_t count) {
  return count == 0 ? -1 : static_cast<double>(total_ns) / static_cast<double>(count) / 1000;
}

}  // namespace

void Service::on(msg::RoutedCall call, Context& context) {
  const std::string& owner = work_of(spec()).user;
  if (gone_) {
    context.reply(*gone_);
  } else if (!owner.empty() && call.user != owner) {
    const std::string why = fmt::format(
        "service {} belongs to {}, and takes no calls from {}; only its owner may call it",
        spec().name, owner, call.user);
    context.reply(msg::RoutedAnswer{.session = call.session,
                                    .serial = call.serial,
                                    .refused = true,
                                    .bytes = to_bytes(as_bytes(why))});
  } else {
    calls_.take(context.sender().member, std::move(call));
  }
}

void Service::on(msg::ChannelData data, Context& context) {
  if (data.from_worker && !channels_.ends_on(data.channel, context.sender().member)) return;
  if (stage_ >= Stage::restoring && stage_ != Stage::ended)
    channels_.take(std::move(data), context);
}

void Service::on(const msg::ChannelAck& ack, Context& context) {
  if (ack.from_worker && !channels_.ends_on(ack.channel, context.sender().member)) return;
  channels_.take(ack, context.now());
}

void Service::on(msg::RunnerTurn turn, Context& context) {
  for (msg::RunnerAnswer& answer : turn.answers) {
    calls_.answered(std::move(answer), context.now() < permit_until_, context);
  }
  channels_.take(turn, context);
}

void Service::on(const msg::RunnerRunning& /*running*/, Context& context) {
  if (motion_ != Motion::starting) return;
  motion_ = Motion::running;
  report_.killed = false;
  // However long it takes to start, it then runs for a whole period.
  store_at_ = context.now() + from_ms(spec().checkpoint_every_ms);
  if (short_lives_ == 0) report_.why.clear();
  if (const auto stopped = std::exchange(source_stopped_, std::nullopt)) {
    report_.gap_us = (context.now() - *stopped) / 1us;
  }
}

void Service::on(const msg::RunnerDown& down, Context& context) {
  if (motion_ != Motion::stopping) motion_ = Motion::stopped;
  measured_at_.reset();
  if (down.fenced) {
    log::warning("the service {} is stopped, since no leader has renewed its permit", spec().name);
    return;
  }
  const Duration wait = backed_off(service_settings.first_restart_wait, short_lives_++,
                                   service_settings.longest_restart_wait);
  retry_at_ = context.now() + wait;
  lived_ = {};
  ++report_.restarts;
  report_.why = fmt::format("its command ended ({}); it starts again after {}", down.why,
                            format_duration(wait));
  log::warning("the service {}: {}", spec().name, report_.why);
}

void Service::on(const msg::RunnerFrozen& frozen, Context& /*context*/) {
  report_.killed = frozen.killed;
  if (frozen.killed) {
    log::warning("the service {} did not stop in time, and was killed; raise its --grace",
                 spec().name);
  }
  motion_ = Motion::stopped;
  measured_at_.reset();
  calls_.take_back();
  channels_.take_back();
}

void Service::on(const msg::RunnerMeasured& measured, Context& context) {
  const msg::RunnerMeasured before = std::exchange(measured_, measured);
  const auto since = std::exchange(measured_at_, context.now());
  report_.steps = barrier_.steps();
  if (measured.view_bytes >= 0) report_.view_bytes = measured.view_bytes;
  if (!since || context.now() <= *since || measured.cpu_ns < before.cpu_ns) return;
  const double seconds = to_seconds(context.now() - *since);
  const std::uint64_t steps = measured.steps - before.steps;
  const std::uint64_t calls = measured.calls - before.calls;
  report_.performance = {
      {.member = context.self().member,
       .cpus = static_cast<double>(measured.cpu_ns - before.cpu_ns) / 1e9 / seconds}};
  if (!is_native(spec())) return;
  msg::Performance& performance = report_.performance.front();
  performance.step_rate = static_cast<double>(steps) / seconds;
  performance.step_us = mean_us(measured.step_ns - before.step_ns, steps);
  performance.call_rate = static_cast<double>(calls) / seconds;
  performance.call_us = mean_us(measured.call_ns - before.call_ns, calls);
}

bool Service::should_stand_still() const {
  const bool is_out = barrier_.seated()
                          ? !barrier_.begun() || barrier_.next() == StepBarrier::Next::halt
                          : assignment_.duty != msg::Duty::run || parking_;
  return is_out || for_good_ || held_for_ != MoveId::none || storing_ == Storing::wanted ||
         storing_ == Storing::saving || (storing_ != Storing::no && draft_.final);
}

/// Says when it next has to look.
Instant Service::start_or_stop(Context& context) {
  const Instant now = context.now();
  const bool permitted = now < permit_until_;
  const bool still = should_stand_still();
  channels_.feed(runner(), false, context);
  if (still && (motion_ == Motion::starting || motion_ == Motion::running)) {
    if (motion_ == Motion::running) lived_ += now - started_;
    motion_ = Motion::stopping;
    stop_by_ = now + from_ms(work_of(spec()).grace_ms) + service_settings.stop_patience;
    context.send(runner(), msg::RunnerFreeze{});
  } else if (!still && motion_ == Motion::stopped && permitted && now >= retry_at_) {
    motion_ = Motion::starting;
    started_ = now;
    report_.touched = true;
    context.send(runner(), msg::RunnerRun{});
  }
  Instant due = permitted ? permit_until_ : Instant::max();
  if (motion_ == Motion::stopping && now >= stop_by_) {
    end(msg::Trouble::crashed, "it hung, and was killed", {.at_once = true}, context);
  } else if (motion_ == Motion::stopping) {
    due = std::min(due, stop_by_);
  } else if (motion_ == Motion::stopped && now < retry_at_) {
    due = std::min(due, retry_at_);
  } else if (motion_ != Motion::stopped && permitted) {
    calls_.feed(runner(), context);
    channels_.feed(runner(), true, context);
    if (short_lives_ > 0 && lived_ + (now - started_) >= service_settings.short_life) {
      short_lives_ = 0;
      report_.why.clear();
    }
  }
  if (assignment_.duty == msg::Duty::arrive) return due;
  return std::min(due, channels_.transmit(instance().lineage, context));
}

}  // namespace mesh
