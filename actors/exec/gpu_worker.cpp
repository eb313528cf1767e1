// The GPU worker actor's conversations: with its parent, and with its process.
#include "exec/gpu_worker.hpp"

#include "exec/spool_prefix.hpp"
#include "exec/user_start.hpp"
#include "schema/cards.hpp"
#include "schema/worker_process.hpp"

namespace mesh {
namespace {

/// Each run with payloads has the next pack. The process is not believed about paths or blobs.
void name_packs(msg::GpuLaunchEnded& end, const std::string& spool_prefix) {
  std::size_t pack = 0;
  for (msg::Run& run : end.runs) {
    const std::string path = launch_pack_path(spool_prefix, end.serial, pack);
    bool used = false;
    for (msg::Note& note : run.notes) {
      for (msg::Output& payload : note.outputs) {
        payload = {
            .stream = payload.stream, .size = payload.size, .path = path, .offset = payload.offset};
        used = true;
      }
    }
    if (used) ++pack;
  }
}

}  // namespace

GpuWorker::GpuWorker(WorkerSettings worker, GpuSettings settings)
    : worker_(std::move(worker)), settings_(std::move(settings)) {}

GpuWorker::~GpuWorker() {
  if (!life_) return;
  life_->process->bury_and_wait();
  plan_->interrupted();
  remove_packs(plan_->take_news().discarded);
}

void GpuWorker::receive(const Envelope& mail, Context& context) {
  if (!plan_ && !mail.payload.is<msg::WorkerStart>()) return;
  dispatch<msg::Tick, msg::WorkerAssign, msg::WorkerTrim, msg::WorkerAbort, msg::Peek,
           msg::WorkerRetire, msg::WorkerStart>(
      mail.payload, [&](auto&& message) { on(std::forward<decltype(message)>(message), context); });
  if (plan_) advance(context);
}

void GpuWorker::on(msg::WorkerStart start, Context& context) {
  if (plan_) return;
  parent_ = context.sender();
  start_ = std::move(start);
  const msg::JobSpec spec = decode<msg::JobSpec>(start_.spec).value_or(msg::JobSpec{});
  user_ = spec.user;
  worker_ = settings_for(std::move(worker_), user_);
  spool_prefix_ = new_spool_prefix(worker_.spool, "gpu");
  if (worker_.users.is_other(user_)) settings_.cache = worker_.users.folder_of(user_).kernels();
  plan_.emplace(settings_, spec, start_.variant);
  if (start_.variant >= spec.programs.size() ||
      spec.programs[start_.variant].form == msg::Form::native) {
    refuse(msg::Refusal::unusable, "the job's description is damaged; submit it again");
  } else if (!spec.item_list.empty()) {
    refuse(msg::Refusal::unsupported, "a GPU program takes no item list; use --array");
  } else if (start_.gpus.size() != 1 && !start_.check_only) {
    refuse(msg::Refusal::unsupported, "a GPU program needs a card, and was given none of its own");
  }
}

void GpuWorker::on(const msg::WorkerAssign& assign, Context& context) {
  plan_->assign(assign);
  if (retiring_) plan_->abort_all(context.now());
}

void GpuWorker::on(const msg::WorkerTrim& trim, Context& context) {
  context.reply(
      msg::WorkerTrimmed{.batch = trim.batch, .range = plan_->trim(trim.batch, trim.count)});
}

void GpuWorker::on(const msg::WorkerAbort& abort, Context& context) {
  plan_->abort(abort.batch, context.now());
}

void GpuWorker::on(const msg::WorkerRetire& /*retire*/, Context& context) {
  retiring_ = true;
  plan_->abort_all(context.now());
}

void GpuWorker::on(const msg::Peek& peek, Context& context) {
  const std::optional<std::uint32_t> attempt = plan_->running(peek.position);
  context.reply(msg::Peeked{.running = attempt.has_value(), .attempt = attempt.value_or(0)});
}

void GpuWorker::on(const msg::Tick& tick, Context& /*context*/) {
  if (tick.serial == last_tick_) next_tick_.reset();
}

void GpuWorker::on_data(Connection connection, ByteView bytes, Context& context) {
  if (!life_ || connection != life_->connection) return;
  life_->frames.feed(bytes);
  while (!life_->burial_wait) {
    const auto frame = life_->frames.next();
    if (frame && !*frame) break;
    const bool understood = frame && dispatch<msg::GpuLaunchEnded, msg::GpuStage, msg::GpuReady,
                                              msg::GpuFault, msg::WorkerReady, msg::WorkerRefused>(
                                         (*frame)->payload, [&](auto&& message) {
                                           hear(std::forward<decltype(message)>(message), context);
                                         });
    if (!understood) {
      refuse(msg::Refusal::missing, "mesh-worker is not understood; install the member's version");
    }
  }
  advance(context);
}

void GpuWorker::on_closed(Connection connection, Context& context) {
  if (life_ && connection == life_->connection) kill_process();
  advance(context);
}

void GpuWorker::hear(const msg::GpuStage& stage, Context& context) {
  life_->stage = stage.stage;
  const bool loads = stage.stage == msg::StartStage::loading;
  life_->deadline =
      context.now() + (loads ? settings_.loading_timeout
                             : std::max(settings_.default_timeout, plan_->item_timeout()));
}

void GpuWorker::hear(const msg::GpuReady& ready, Context& context) {
  life_->ready = true;
  life_->deadline.reset();
  plan_->ready(ready);
  if (std::exchange(announced_, true)) return;
  context.send(parent_, msg::WorkerWidth{.items = std::min(ready.width, ready.most)});
  context.send(parent_, msg::WorkerReady{});
}

/// The answer to `check_only`.
void GpuWorker::hear(const msg::WorkerReady& ready, Context& context) {
  context.send(parent_, ready);
  retiring_ = true;
}

void GpuWorker::hear(msg::GpuLaunchEnded end, Context& context) {
  killings_ = 0;
  name_packs(end, spool_prefix_);
  if (!plan_->ended(std::move(end), context.now())) {
    hear(msg::GpuFault{.why = "the worker's process answered for items that it was not given"},
         context);
    kill_process();
  }
}

/// After either of these it leaves by itself, once what the kernel printed is in the log.
void GpuWorker::hear(msg::GpuFault fault, Context& context) {
  life_->fault = std::move(fault.why);
  life_->deadline = context.now() + worker_.obedience;
}

void GpuWorker::hear(msg::WorkerRefused refused, Context& context) {
  life_->refusal = std::move(refused);
  life_->deadline = context.now() + worker_.obedience;
}

void GpuWorker::tell(Payload payload) {
  Bytes frame;
  append_frame(frame, {.payload = std::move(payload)});
  sockets().write(life_->connection, frame);
}

void GpuWorker::pass_on_news(Context& context) {
  const LaunchPlan::News news = plan_->take_news();
  if (life_ && !news.results.empty()) life_->process->meter().report(parent_, context);
  for (const msg::WorkerResults& results : news.results) context.send(parent_, results);
  remove_packs(news.discarded);
  for (const std::string& why : news.unexplained) strike(why, context.now());
  if (retiring_ || plan_->empty()) return;
  if (const auto why = plan_->hopeless()) refuse(msg::Refusal::unusable, *why);
}

void GpuWorker::remove_packs(const std::vector<std::uint64_t>& launches) const {
  for (const std::uint64_t serial : launches) {
    std::size_t pack = 0;
    while (::unlink(launch_pack_path(spool_prefix_, serial, pack).c_str()) == 0) ++pack;
  }
}

}  // namespace mesh
