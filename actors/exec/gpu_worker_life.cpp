// The life of a GPU worker's process: it is started, fed, ended and replaced, and each death is put
// down to an item, the program, the card or the host.
#include <sys/wait.h>

#include <csignal>

#include "base/log.hpp"
#include "base/units.hpp"
#include "exec/gpu_worker.hpp"
#include "exec/processes.hpp"
#include "schema/worker_process.hpp"

namespace mesh {
namespace {

/// A killed process is stuck once it has had this many times as long to go as it has to obey.
constexpr int patience_in_a_burial = 15;

/// What a process is started for: none of the job's environment, since the driver is the member's.
/// Its card is named from the start, because /proc does not show what a process sets later.
msg::JobSpec spec_for_cards(const std::vector<std::string>& uuids, const std::string& user) {
  msg::JobSpec spec;
  spec.user = user;
  spec.programs = {{.form = msg::Form::fatbin}};
  spec.env = {"CUDA_VISIBLE_DEVICES=" + (uuids.empty() ? std::string{} : uuids.front())};
  return spec;
}

/// How a process ended by its own doing, or nothing. SIGKILL comes from outside.
std::optional<std::string> gpu_crash_of(const WorkerProcess& process) {
  const std::uint32_t recorded = process.memory().program_status;
  const auto status = static_cast<int>(recorded - 1);
  if (recorded == 0 || (WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL)) return std::nullopt;
  return describe_ending(status);
}

}  // namespace

/// Runs after every event, and takes each step that has become due.
void GpuWorker::advance(Context& context) {
  if (life_ && !life_->burial_wait) feed(context);
  pass_on_news(context);
  if (refusal_ || retiring_) kill_process();
  if (life_ && life_->burial_wait) {
    if (!life_->process->bury()) {
      await_burial(context);
      return;
    }
    life_->process->meter().report(parent_, context);
    settle_death(context.now());
    pass_on_news(context);
  }
  if (!life_ && !refusal_ && !retiring_ && (!announced_ || !plan_->empty())) {
    launch(context.now());
    if (life_) feed(context);
  }
  if (life_) return;
  if (refusal_) context.send(parent_, *refusal_);
  if (refusal_ || retiring_) context.exit();
}

void GpuWorker::launch(Instant now) {
  WorkerProcess::Launch launched =
      WorkerProcess::launch(worker_, spec_for_cards(start_.gpus, user_));
  if (const auto* refused = std::get_if<msg::WorkerRefused>(&launched)) {
    refusal_ = *refused;
    return;
  }
  life_ = Life{.process = std::move(std::get<0>(launched)),
               .frames = FrameReader{},
               .deadline = now + settings_.opening_timeout};
  life_->connection = sockets().adopt(life_->process->take_socket());
  tell(msg::ProcessSetup{.spool_prefix = spool_prefix_,
                         .output_limit_bytes = worker_.output_limit_bytes,
                         .print_limit_bytes = worker_.print_limit_bytes});
  life_->process->lend(start_.program);
  tell(start_);
  tell(msg::GpuSetup{.cache = settings_.cache});
}

void GpuWorker::feed(Context& context) {
  const Instant now = context.now();
  while (life_->ready && !life_->deadline) {
    const std::optional<msg::GpuLaunch> next = plan_->next_launch(now);
    if (!next) break;
    tell(*next);
  }
  const std::optional<Instant> deadline = life_->deadline ? life_->deadline : plan_->deadline();
  if (!deadline) return;
  if (now < *deadline) {
    tick_at(*deadline, context);
    return;
  }
  life_->overdue = true;
  kill_process();
}

void GpuWorker::kill_process() {
  if (!life_ || life_->burial_wait) return;
  life_->burial_wait = worker_.burial_period;
  life_->process->bury();
  sockets().abort(life_->connection);
}

/// The items of a stuck process go elsewhere, and this actor stays only to reap it.
void GpuWorker::await_burial(Context& context) {
  const Duration patience = worker_.obedience * patience_in_a_burial;
  if (!life_->stuck_at) life_->stuck_at = context.now() + patience;
  if (!life_->stuck && context.now() >= *life_->stuck_at) {
    life_->stuck = true;
    retiring_ = true;
    refusal_.reset();
    const std::string why =
        fmt::format("a worker's process is stuck in the driver, {} after it was killed; see dmesg",
                    format_duration(patience));
    context.send(parent_, msg::WorkerRefused{.refusal = msg::Refusal::bad_device, .why = why});
  }
  tick_at(context.now() + *life_->burial_wait, context);
  life_->burial_wait =
      std::min(*life_->burial_wait * 2, life_->stuck ? worker_.obedience : worker_.harvest_period);
}

void GpuWorker::refuse(msg::Refusal refusal, std::string why) {
  if (!refusal_) refusal_ = msg::WorkerRefused{.refusal = refusal, .why = std::move(why)};
  kill_process();
}

void GpuWorker::settle_death(Instant now) {
  const Life life = std::move(*life_);
  life_.reset();
  worker_.print_limit_bytes -=
      std::min(worker_.print_limit_bytes, life.process->memory().printed.load());
  const std::optional<std::string> crash = gpu_crash_of(*life.process);
  if (retiring_ || refusal_) {
    plan_->interrupted();
  } else if (life.refusal) {
    plan_->interrupted();
    if (life.refusal->refusal == msg::Refusal::bad_device) {
      strike(life.refusal->why, now);
    } else {
      refusal_ = life.refusal;
    }
  } else if (!life.ready && (life.overdue || crash)) {
    settle_failed_start(life, life.overdue ? "hung" : "died (" + *crash + ")", now);
  } else if (life.fault || (crash && !life.overdue)) {
    plan_->faulted(life.fault ? *life.fault : "the driver's process died: " + *crash,
                   life.process->last_words());
  } else if (life.overdue) {
    plan_->overdue();
  } else {
    plan_->interrupted();
    if (++killings_ < worker_.max_blameless_deaths) return;
    refuse(msg::Refusal::no_room,
           fmt::format("the GPU worker's process was killed {} times in a row; see the kernel's "
                       "log for a lack of memory",
                       killings_));
  }
}

void GpuWorker::settle_failed_start(const Life& life, const std::string& how, Instant now) {
  const std::string words = last_line(life.process->last_words());
  const std::string printed = words.empty() ? "" : "; it last printed: " + words;
  if (life.stage == msg::StartStage::opening) {
    strike(fmt::format("the driver {} while it opened the card{}", how, printed), now);
    return;
  }
  refuse(msg::Refusal::unusable,
         fmt::format("the GPU program {} while it was {}{}", how,
                     life.stage == msg::StartStage::loading ? "compiled or loaded" : "set up",
                     printed));
}

void GpuWorker::strike(const std::string& why, Instant now) {
  log::warning("job {}: a card failed, with no item to blame: {}", raw(start_.job), why);
  std::erase_if(strikes_, [&](Instant then) { return now - then > settings_.strike_memory; });
  strikes_.push_back(now);
  if (strikes_.size() < settings_.max_strikes) return;
  refuse(msg::Refusal::bad_device,
         fmt::format("it failed {} times with no item to blame, last: {}", strikes_.size(), why));
}

void GpuWorker::tick_at(Instant when, Context& context) {
  if (next_tick_ && *next_tick_ <= when) return;
  next_tick_ = when;
  context.after(when - context.now(), msg::Tick{.serial = ++last_tick_});
}

}  // namespace mesh
