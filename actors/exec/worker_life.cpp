// The life of a worker's process: it is started, watched, stopped, buried and replaced.
#include <fcntl.h>
#include <sys/wait.h>

#include <csignal>

#include "base/units.hpp"
#include "exec/processes.hpp"
#include "exec/worker.hpp"

namespace mesh {
namespace {

/// A peeked page, and room to spare.
constexpr std::size_t max_process_frame_bytes = 2 * max_peek_bytes;

/// The wait status of a program that ended by its own doing. SIGKILL comes from outside.
std::optional<int> crash_of(const WorkerProcess& process) {
  const std::uint32_t recorded = process.memory().program_status;
  if (recorded == 0) return std::nullopt;
  const auto status = static_cast<int>(recorded - 1);
  if (WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL) return std::nullopt;
  return status;
}

std::string describe_crash(int status) {
  if (WIFSIGNALED(status)) return describe_ending(status);
  return "the program ended its process with " + describe_ending(status);
}

}  // namespace

/// Runs after every event, and takes each step that has become due.
void Worker::advance(Context& context) {
  report(false, context);
  if (life_ && !life_->burial_wait) {
    offer_batches();
    if (!life_->stop) watch_item(context);
    if (life_->stop) press_stop(context);
    if (life_->fail_by) press_failure(context);
    if (refusal_ || (retiring_ && batches_.empty())) retire(context);
  }
  if (life_ && life_->burial_wait) {
    if (!life_->process->bury()) {
      tick_at(context.now() + *life_->burial_wait, context);
      life_->burial_wait = std::min(*life_->burial_wait * 2, settings_.harvest_period);
      return;
    }
    settle_death(context);
  }
  if (!life_ && !refusal_ && !retiring_ && (!announced_ || !batches_.empty())) {
    launch();
    if (life_) watch_item(context);
  }
  if (life_) return;
  if (refusal_) context.send(parent_, *refusal_);
  if (refusal_ || retiring_) context.exit();
}

void Worker::launch() {
  WorkerProcess::Launch launched = WorkerProcess::launch(settings_, spec_);
  if (const auto* refused = std::get_if<msg::WorkerRefused>(&launched)) {
    refusal_ = *refused;
    return;
  }
  const bool sends_messages = is_rank() && !spec_.programs.empty();
  life_ = Life{.process = std::move(std::get<0>(launched)),
               .frames = FrameReader{sends_messages ? max_frame_bytes : max_process_frame_bytes}};
  Descriptor socket = life_->process->take_socket();
  if (is_rank()) life_->remains.reset(::fcntl(socket.get(), F_DUPFD_CLOEXEC, 0));
  life_->connection = sockets().adopt(std::move(socket));
  tell(msg::ProcessSetup{.spool_prefix = spool_prefix_,
                         .descriptor_limit = settings_.descriptor_limit,
                         .output_limit_bytes = settings_.output_limit_bytes,
                         .print_limit_bytes = settings_.print_limit_bytes});
  life_->process->lend(start_.program);
  life_->process->lend(start_.item_list);
  tell(start_);
  offer_batches();
}

void Worker::offer_batches() {
  for (BatchSlot& slot : life_->process->memory().slots) {
    const auto taken = [&](const WorkerBatch& batch) { return batch.slot() == &slot; };
    if (std::any_of(batches_.begin(), batches_.end(), taken)) continue;
    const auto waiting = std::find_if(batches_.begin(), batches_.end(),
                                      [](const auto& batch) { return batch.slot() == nullptr; });
    if (waiting == batches_.end()) return;
    waiting->offer(slot, ++last_serial_);
    wake_process();
  }
}

/// Looks often while items are ending, and seldom during a long one. A command's timeout is kept
/// by its process, unless its user has stopped that, and a program's here, from when its item was
/// first seen.
void Worker::watch_item(Context& context) {
  if (batches_.empty()) return;
  WorkerBatch& batch = batches_.front();
  Watch& watch = life_->watch;
  const Instant now = context.now();
  if (const auto position = batch.running();
      watch.batch != batch.id() || watch.position != position) {
    watch = {.batch = batch.id(), .position = position, .since = now};
  }
  const bool quiet =
      watch.position && now - watch.since >= settings_.harvest_period && !batch.awaits_pack();
  tick_at(now + (quiet && watch.asked ? settings_.quiet_period : settings_.harvest_period),
          context);
  // The item may end just as this is asked, so the tick above is still a short one.
  if (quiet && !std::exchange(watch.asked, true)) batch.ask_for_news();

  if (spec_.item_timeout_ms == 0 || !watch.position) return;
  const Instant deadline = watch.since + from_ms(spec_.item_timeout_ms);
  if (now < deadline) {
    tick_at(deadline, context);
    return;
  }
  if (!is_program() && !life_->process->stopped()) return;
  batch.pause();
  if (batch.running() == watch.position) {
    life_->stop = {.batch = batch.id(),
                   .position = *watch.position,
                   .timed_out = true,
                   .deadline = now,
                   .signal = spec_.signal,
                   .grace_ms = spec_.grace_ms};
  } else {
    batch.resume();
  }
}

void Worker::press_stop(Context& context) {
  Stop& stop = *life_->stop;
  WorkerBatch* batch = find(stop.batch);
  const Instant now = context.now();
  if (batch == nullptr) {
    life_->stop.reset();
    watch_item(context);
    return;
  }
  if (batch->paused() && !stop.signalled) {
    if (batch->running() != stop.position) {
      // The item has ended by itself, and so the process is as good as new.
      batch->resume();
      stop.deadline = now + settings_.obedience;
      if (!batch->aborted()) life_->stop.reset();
    } else if (now >= stop.deadline) {
      batch->disown_from(stop.position);
      signal_program(now);
    }
  } else if (now >= stop.deadline || (stop.signalled && batch->running() != stop.position)) {
    kill_process();
    return;
  }
  const Instant soon = now + settings_.harvest_period;
  tick_at(life_->stop ? std::min(life_->stop->deadline, soon) : soon, context);
}

void Worker::signal_program(Instant now) {
  life_->process->memory().program_signal = life_->stop->signal;
  life_->process->signal_program();
  life_->stop->signalled = true;
  life_->stop->deadline = now + from_ms(life_->stop->grace_ms);
}

/// Only a program has anything to do before it goes.
void Worker::retire(Context& context) {
  const bool has_teardown = is_program() && life_->ready && !start_.check_only;
  if (has_teardown && !life_->retire_by) {
    tell(msg::WorkerRetire{});
    life_->retire_by = context.now() + from_ms(spec_.grace_ms);
  }
  if (life_->retire_by && context.now() < *life_->retire_by) {
    tick_at(*life_->retire_by, context);
  } else {
    kill_process();
  }
}

void Worker::kill_process() {
  if (!life_ || life_->burial_wait) return;
  life_->burial_wait = settings_.burial_period;
  life_->process->bury();
  sockets().abort(life_->connection);
}

void Worker::refuse(msg::Refusal refusal, std::string why) {
  if (!refusal_) refusal_ = msg::WorkerRefused{.refusal = refusal, .why = std::move(why)};
  kill_process();
}

void Worker::refuse_as_corrupt() {
  refuse(msg::Refusal::unusable,
         "the program wrote over its worker's memory or socket; look for a stray pointer or "
         "descriptor in it");
}

void Worker::settle_death(Context& context) {
  if (is_rank()) hear_last_frames(context);
  for (const auto& [tag, asker] : std::exchange(peeks_, {})) context.answer(asker, msg::Peeked{});
  terminal_.dismiss(context);
  for (WorkerBatch& batch : batches_) batch.outlive_process();
  report(true, context);
  WorkerMeter& meter = life_->process->meter();
  meter.report(parent_, context);
  const bool ran_out = meter.out_of_memory();
  const std::optional<int> crash = is_program() ? crash_of(*life_->process) : std::nullopt;
  const bool blamed = !refusal_ && !batches_.empty() && blame(batches_.front(), crash, context);
  for (WorkerBatch& batch : batches_) batch.detach();
  const std::string words = life_->process->last_words();
  const std::string ending =
      ran_out ? meter.why() : describe_ending(crash.value_or(life_->process->status()));
  const bool was_ready = life_->ready;
  settings_.print_limit_bytes -=
      std::min(settings_.print_limit_bytes, life_->process->memory().printed.load());
  life_.reset();
  report(false, context);

  blameless_deaths_ = blamed ? 0 : blameless_deaths_ + 1;
  if (retiring_) return;
  const std::string printed = words.empty() ? "" : "; it last printed: " + words;
  if ((crash || (ran_out && is_program())) && !was_ready) {
    refuse(msg::Refusal::unusable,
           fmt::format("the program died while it was loaded or set up: {}{}", ending, printed));
  } else if (blameless_deaths_ >= settings_.max_blameless_deaths) {
    refuse(crash || ran_out ? msg::Refusal::unusable : msg::Refusal::no_room,
           fmt::format("the worker's process died {} times between items, last: {}{}; see the "
                       "member's log, and the kernel's for a lack of memory",
                       blameless_deaths_, ending, printed));
  }
}

/// Accounts for the item that was running when the process died. False if there was none.
bool Worker::blame(WorkerBatch& batch, std::optional<int> crash, Context& context) {
  const auto& stop = life_->stop;
  const bool timed_out = stop && stop->timed_out && stop->signalled;
  const std::optional<std::uint64_t> position = batch.running();
  if (batch.aborted()) return true;
  if (rank_ && rank_->failure() && !batch.has_all_results()) {
    fail_rank(batch, context);
    return true;
  }
  if (!timed_out && !position) return false;
  batch.detach();
  const WorkerMeter& meter = life_->process->meter();
  const bool ran_out = !timed_out && meter.out_of_memory();
  if (!timed_out && !crash && !ran_out) {
    context.send(parent_,
                 msg::WorkerResults{.batch = batch.id(), .ended = true, .lost = only(*position)});
    batches_.pop_front();
    end_rank_life();
    return true;
  }
  msg::Note note{.out_of_memory = ran_out};
  if (timed_out) {
    note.why = "timed out after " + format_duration(from_ms(spec_.item_timeout_ms));
  } else {
    note.why = ran_out ? meter.why() : describe_crash(*crash);
  }
  if (const std::string words = life_->process->last_words(); !words.empty()) {
    note.outputs.push_back(
        {.stream = msg::Stream::err, .size = words.size(), .bytes = to_bytes(as_bytes(words))});
  }
  context.send(parent_,
               msg::WorkerResults{.batch = batch.id(), .runs = {batch.fail_next(std::move(note))}});
  return true;
}

void Worker::tick_at(Instant when, Context& context) {
  if (next_tick_ && *next_tick_ <= when) return;
  next_tick_ = when;
  context.after(when - context.now(), msg::Tick{.serial = ++last_tick_});
}

}  // namespace mesh
