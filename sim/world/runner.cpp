// Takes a runner's requests in order, and sees a copy through its life.
#include "world/runner.hpp"

#include <algorithm>

namespace mesh::sim {
namespace {

constexpr Duration measuring_period = 1s;

class ServiceDisk final : public Actor {
 public:
  explicit ServiceDisk(Host& host) : host_(host) {}

  void receive(const Envelope& mail, Context& context) override {
    if (const auto query = mail.payload.as<msg::ServiceOutputQuery>()) {
      context.reply(msg::ServiceOutput{.offset = query->offset});
    } else if (const auto sweep = mail.payload.as<msg::SweepFolders>()) {
      std::erase_if(host_.folders, [&](const auto& folder) {
        return folder.first <= sweep->through &&
               std::count(sweep->keep.begin(), sweep->keep.end(), folder.first) == 0;
      });
    }
  }

 private:
  Host& host_;
};

}  // namespace

std::unique_ptr<Actor> make_service_disk(Host& host) {
  return std::make_unique<ServiceDisk>(host);
}

Runner::~Runner() {
  const auto listed = host_.copies.find(copy_->instance);
  if (listed != host_.copies.end() && listed->second == copy_) host_.copies.erase(listed);
}

void Runner::receive(const Envelope& mail, Context& context) {
  if (copy_->is_command) fence_if_due(context);
  const auto at_once = [&](const auto& one) { this->on(one, context); };
  if (const auto tick = mail.payload.as<msg::Tick>()) {
    if (const auto alarm = alarms_.extract(tick->serial)) alarm.mapped()(context);
  } else if (!ending_ && !dispatch<msg::RunnerPermit, msg::RunnerEnd>(mail.payload, at_once)) {
    requests_.push_back(mail);
  }
  take_requests(context);
  if (!copy_->is_command) work(context);
}

void Runner::take_requests(Context& context) {
  while (!occupied_ && !ending_ && !requests_.empty()) {
    const Envelope request = std::move(requests_.front());
    requests_.pop_front();
    asker_ = {request.from, request.tag};
    expect(dispatch<msg::RunnerCall, msg::RunnerDeliver, msg::RunnerStep, msg::RunnerHurry,
                    msg::RunnerChannels, msg::RunnerRead, msg::ViewChunk, msg::RunnerStart,
                    msg::RunnerRun, msg::RunnerFreeze, msg::RunnerRound, msg::RunnerRoundsOver,
                    msg::RunnerRestore, msg::RunnerSave>(
               request.payload, [&](const auto& one) { this->on(one, context); }),
           "was sent something that runners do not take");
  }
}

void Runner::expect(bool holds, std::string_view what) {
  if (holds) return;
  world_.fail(fmt::format("the runner of instance {} on member {} {}", raw(copy_->instance),
                          raw(host_.id()), what));
}

void Runner::later(Duration delay, Then then, Context& context) {
  alarms_[++last_alarm_] = std::move(then);
  context.after(delay, msg::Tick{.serial = last_alarm_});
}

void Runner::take_time(Duration delay, Then then, Context& context) {
  occupied_ = true;
  later(
      delay,
      [this, then = std::move(then)](Context& afterwards) {
        occupied_ = false;
        then(afterwards);
      },
      context);
}

Duration Runner::some_delay() {
  return world_.random().between(100us, from_ms(conduct_.delay_ms));
}

void Runner::on(const msg::RunnerStart& start, Context& context) {
  service_ = asker_.address;
  start_ = start;
  work_ = start.spec.at(0).work.at(0);
  conduct_ = Conduct::from_setup(work_.setup);
  *copy_ = {.instance = start.instance,
            .member = host_.id(),
            .is_command = work_.programs.empty(),
            .cpus = static_cast<double>(conduct_.cpu_percent) / 100,
            .reserved_cpus = work_.cpus};
  if (!start.seat.empty()) copy_->seat = start.seat.front();
  host_.copies[start.instance] = copy_;
  take_time(
      some_delay(), [this](Context& afterwards) { load(afterwards); }, context);
}

void Runner::load(Context& context) {
  expect(copy_->is_command || host_.blobs->file_at(start_.program) != nullptr,
         "was not given its program");
  if (conduct_.unsupported_on == raw(host_.id())) {
    return fail(msg::Trouble::unsupported, "it needs other instructions", 0, context);
  }
  if (host_.lacks_folder) return fail(msg::Trouble::failed, "it has no such folder", 0, context);
  const auto traffic = prepare_view();
  if (!traffic) return fail(msg::Trouble::no_view, "its view is missing", 0, context);
  context.answer(asker_, msg::RunnerLoaded{.traffic = *traffic});
}

void Runner::fail(msg::Trouble trouble, std::string why, std::uint64_t call, Context& context) {
  ending_ = true;
  copy_->running = false;
  alarms_.clear();
  if (start_.origin != msg::Origin::folder && runs_ == 0) host_.folders.erase(start_.folder);
  if (trouble == msg::Trouble::crashed) {
    world_.each_observer([&](Observer& observer) { observer.on_copy_crash(*copy_); });
  }
  context.send(service_, msg::RunnerFailed{.trouble = trouble, .why = std::move(why), .call = call},
               occupied_ || !copy_->whole ? asker_.tag : 0);
  later(
      100us, [](Context& afterwards) { afterwards.exit(); }, context);
}

void Runner::on(const msg::RunnerPermit& permit, Context& context) {
  permit_ = Instant{Duration{permit.until_ns}};
  if (!copy_->is_command) {
    copy_->until = permit_;
  } else if (!fenced_) {
    copy_->until = permit_ + linger_;
    // Any mail makes it look at its permit.
    context.after(permit_ - context.now(), msg::Tick{});
  }
}

void Runner::on(const msg::RunnerRun& /*run*/, Context& context) {
  expect(copy_->whole, "was told to run without its view");
  if (!copy_->whole) return;
  if (copy_->is_command) return start_command(context);
  context.answer(asker_, msg::RunnerRunning{});
  if (std::exchange(copy_->running, true)) return;
  ++runs_;
  world_.each_observer([&](Observer& observer) { observer.on_copy_run(*copy_); });
  beat(context);
}

void Runner::on(const msg::RunnerFreeze& /*freeze*/, Context& context) {
  const auto frozen = [this](Context& afterwards) {
    afterwards.answer(asker_, msg::RunnerFrozen{});
  };
  if (copy_->is_command) return stop_command(frozen, context);
  expect(!step_, "was told to stop with a step open");
  copy_->running = false;
  calls_.clear();
  deliveries_.clear();
  await_call(frozen, context);
}

void Runner::await_call(const Then& then, Context& context) {
  const Duration left = call_ends_.value_or(context.now()) - context.now();
  take_time(
      std::max<Duration>(left, 20us),
      [this, then](Context& afterwards) {
        // The clock may have changed its rate meanwhile.
        if (call_ends_) return await_call(then, afterwards);
        then(afterwards);
      },
      context);
}

void Runner::on(const msg::RunnerEnd& end, Context& context) {
  ending_ = true;
  alarms_.clear();
  const auto gone = [this, end](Context& afterwards) {
    if (end.remove_folder) host_.folders.erase(start_.folder);
    afterwards.exit();
  };
  if (!copy_->is_command || end.at_once) copy_->running = false;
  stop_command(gone, context);
}

void Runner::beat(Context& context) {
  const bool has_own_beat = conduct_.period_ms != 0 && !copy_->seat;
  const Duration period = has_own_beat ? from_ms(conduct_.period_ms) : measuring_period;
  later(
      period,
      [this, run = runs_](Context& afterwards) {
        if (run != runs_ || !copy_->running) return;
        measure(afterwards);
        beat(afterwards);
        if (copy_->is_command) {
          write_or_exit(afterwards);
        } else {
          take_steps(afterwards);
        }
      },
      context);
}

void Runner::measure(Context& context) {
  const Duration since = context.now() - measured_at_;
  if (since < measuring_period) return;
  measured_at_ = context.now();
  const double busy_ns = copy_->cpus * 1e9 * to_seconds(std::min(since, 2 * measuring_period));
  measured_.cpu_ns += static_cast<std::uint64_t>(busy_ns);
  measured_.view_bytes = static_cast<std::int64_t>(copy_->view->bytes());
  context.send(service_, measured_);
}

void Runner::change(Change change) {
  change.before = copy_->view->chain();
  copy_->view->change(world_.new_serial(), change.call != 0);
  world_.each_observer([&](Observer& observer) { observer.on_copy_change(*copy_, change); });
}

}  // namespace mesh::sim
