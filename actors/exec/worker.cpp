// The worker actor's conversations: with its parent, and with its process.
#include "exec/worker.hpp"

#include <algorithm>

#include "exec/spool_prefix.hpp"
#include "exec/user_start.hpp"
#include "schema/feeding.hpp"
#include "schema/parcels.hpp"

namespace mesh {
namespace {

msg::PrepareFiles files_for(const msg::WorkerStart& start, const msg::JobSpec& spec) {
  return {.job = start.job,
          .origin = spec.send_each.empty() ? MemberId::none : spec.origin,
          .sent = spec.sent,
          .check_only = start.check_only,
          .user = spec.user};
}

}  // namespace

Worker::Worker(WorkerSettings settings) : settings_(std::move(settings)) {}

Worker::~Worker() {
  if (!life_) return;
  life_->process->bury_and_wait();
  if (rank_) rank_->remove_draft();
  // Nobody will hear of these results, so nobody else would remove their files.
  for (WorkerBatch& batch : batches_) {
    for (const msg::Run& run : batch.harvest()) {
      for (const msg::Note& note : run.notes) {
        for (const msg::Output& output : note.outputs) {
          if (!output.path.empty()) ::unlink(output.path.c_str());
        }
      }
    }
    batch.detach();
  }
}

void Worker::receive(const Envelope& mail, Context& context) {
  if (mail.from.role == Role::courier) {
    if (!life_ || !life_->errand || mail.tag != last_errand_) return;
    if (const auto files = mail.payload.as<msg::FilesPrepared>()) {
      life_->process->lend(files->archive);
    }
    if (const auto part = mail.payload.as<msg::PartHere>()) life_->process->lend(part->path);
    tell(mail.payload, *life_->errand);
    return;
  }
  if (RankPassage::is_for_process(mail.payload)) pass_to_rank(mail.payload, context);
  dispatch<msg::Tick, msg::WorkerAssign, msg::WorkerTrim, msg::WorkerAbort, msg::Peek,
           msg::TerminalRequest, msg::WorkerRetire, msg::WorkerStart, msg::RankPrepare,
           msg::RankBegin>(
      mail.payload, [&](auto&& message) { on(std::forward<decltype(message)>(message), context); });
  advance(context);
}

void Worker::on(msg::WorkerStart start, Context& context) {
  parent_ = context.sender();
  start_ = std::move(start);
  auto spec = decode<msg::JobSpec>(start_.spec);
  if (!spec) {
    refuse(msg::Refusal::unusable, "the job's description is damaged; submit it again");
    return;
  }
  spec_ = std::move(*spec);
  settings_ = settings_for(std::move(settings_), spec_.user);
  if (spec_.open) settings_.harvest_period = settings_.open_harvest_period;
  spool_prefix_ = new_spool_prefix(settings_.spool, "worker");
}

void Worker::on(const msg::WorkerAssign& assign, Context& /*context*/) {
  batches_.emplace_back(assign, WorkerBatch::Rules{spec_.keep, is_program(), spool_prefix_});
  if (retiring_) batches_.back().abort();
}

WorkerBatch* Worker::find(std::uint64_t batch) {
  const auto found = std::find_if(batches_.begin(), batches_.end(),
                                  [&](const WorkerBatch& one) { return one.id() == batch; });
  return found == batches_.end() ? nullptr : &*found;
}

void Worker::on(const msg::WorkerTrim& trim, Context& context) {
  WorkerBatch* batch = find(trim.batch);
  context.reply(msg::WorkerTrimmed{.batch = trim.batch,
                                   .range = batch != nullptr ? batch->trim(trim.count) : Range{}});
}

void Worker::on(const msg::WorkerAbort& abort, Context& context) {
  if (WorkerBatch* batch = find(abort.batch)) this->abort(*batch, abort, context.now());
}

void Worker::on(const msg::WorkerRetire& /*retire*/, Context& context) {
  retiring_ = true;
  // From the back, or the process would go from an aborted batch to the next and begin it.
  std::for_each(batches_.rbegin(), batches_.rend(),
                [&](WorkerBatch& batch) { abort(batch, {}, context.now()); });
}

void Worker::abort(WorkerBatch& batch, const msg::WorkerAbort& how, Instant now) {
  if (batch.aborted()) return;
  const int signal = how.signal != 0 ? how.signal : spec_.signal;
  const auto grace_ms =
      how.grace_ms >= 0 ? static_cast<std::uint64_t>(how.grace_ms) : spec_.grace_ms;
  batch.abort(signal, grace_ms);
  if (!life_ || batch.over()) return;
  wake_process();
  if (life_->stop && life_->stop->batch == batch.id()) return;
  // Even a batch that the process should leave by itself gets a deadline.
  life_->stop = {.batch = batch.id(),
                 .position = batch.running().value_or(UINT64_MAX),
                 .deadline = now + (batch.paused() ? settings_.abort_courtesy
                                                   : from_ms(grace_ms) + settings_.obedience),
                 .signal = signal,
                 .grace_ms = grace_ms};
}

void Worker::on(const msg::Peek& peek, Context& context) {
  if (!is_program() && life_ && life_->ready && peeks_.size() < settings_.max_peeks) {
    peeks_[++last_peek_] = context.asker();
    tell(peek, last_peek_);
    return;
  }
  report(true, context);
  msg::Peeked peeked;
  if (is_program() && !batches_.empty() && batches_.front().running() == peek.position) {
    peeked = {.running = true, .attempt = batches_.front().attempt()};
    const Bytes output = batches_.front().output_so_far();
    if (peek.stream == msg::Stream::out && peek.offset < output.size()) {
      peeked.bytes = to_bytes(ByteView{output}.subspan(peek.offset));
    }
  }
  context.reply(peeked);
}

void Worker::on(const msg::TerminalRequest& request, Context& context) {
  std::optional<std::size_t> unsent;
  if (life_ && life_->ready && !life_->burial_wait) unsent = sockets().unsent(life_->connection);
  if (const auto tag = terminal_.admit(request, spec_, unsent, context)) tell(request, *tag);
}

void Worker::on(const msg::Tick& tick, Context& context) {
  if (tick.serial != last_tick_) return;
  next_tick_.reset();
  report(true, context);
}

void Worker::on_data(Connection connection, ByteView bytes, Context& context) {
  if (!life_ || connection != life_->connection) return;
  life_->frames.feed(bytes);
  while (!life_->burial_wait && hear_frame(context)) {
  }
  advance(context);
}

bool Worker::hear_frame(Context& context) {
  const auto frame = life_->frames.next();
  if (frame && !*frame) return false;
  const auto hear_it = [&](const auto& message) { hear(message, (*frame)->tag, context); };
  const bool understood =
      frame && (pass_to_courier(**frame, context) ||
                dispatch<msg::ProcessProgress, msg::TerminalReply, msg::Peeked, msg::WorkerReady,
                         msg::WorkerRefused>((*frame)->payload, hear_it) ||
                pass_from_rank((*frame)->payload, context));
  if (!understood) refuse_as_corrupt();
  return true;
}

void Worker::on_closed(Connection connection, Context& context) {
  if (life_ && connection == life_->connection) kill_process();
  advance(context);
}

void Worker::hear(const msg::WorkerReady& ready, std::uint64_t /*tag*/, Context& context) {
  life_->ready = true;
  if (!std::exchange(announced_, true)) context.send(parent_, ready);
  if (start_.check_only) retiring_ = true;
}

void Worker::hear(const msg::WorkerRefused& refused, std::uint64_t /*tag*/, Context& context) {
  if (refusal_) return;
  const bool known =
      refused.refusal == msg::Refusal::missing || refused.refusal == msg::Refusal::no_room;
  refusal_ = {.refusal = known ? refused.refusal : msg::Refusal::unusable,
              .why = refused.why.substr(0, 2 * max_why_bytes)};
  // It leaves by itself, once what a failing setup printed is in the log.
  life_->retire_by = context.now() + settings_.obedience;
}

void Worker::hear(const msg::ProcessProgress& progress, std::uint64_t /*tag*/, Context& context) {
  life_->all_heard = !progress.harvest;
  report(progress.harvest, context);
  life_->all_heard = false;
  // The process has cleared the flag by which it was asked for news.
  life_->watch.asked = false;
  if (progress.waiting) wake_process();
}

void Worker::hear(const msg::Peeked& peeked, std::uint64_t tag, Context& context) {
  if (const auto asker = peeks_.extract(tag)) context.answer(asker.mapped(), peeked);
}

void Worker::hear(const msg::TerminalReply& reply, std::uint64_t tag, Context& context) {
  terminal_.answer(tag, reply, context);
}

bool Worker::pass_to_courier(const Envelope& frame, Context& context) {
  Payload payload = frame.payload;
  const auto part = spec_.open ? payload.as<msg::WantPart>() : std::nullopt;
  const bool asks =
      payload.is<msg::PrepareFiles>() ? !life_->errand : part || payload.is<msg::WantParcel>();
  if (asks) {
    ++last_errand_;
    life_->errand = frame.tag;
  } else if (!payload.is<msg::ParcelTaken>() && !payload.is<msg::DropParcel>()) {
    return false;
  }
  // A process that named the job itself could ask for another user's files.
  if (payload.is<msg::PrepareFiles>()) payload = files_for(start_, spec_);
  if (part) payload = msg::WantPart{.job = start_.job, .position = part->position};
  context.send(local(Role::courier), std::move(payload), last_errand_);
  return true;
}

void Worker::tell(Payload payload, std::uint64_t tag) {
  Bytes frame;
  append_frame(frame, {.tag = tag, .payload = std::move(payload)});
  sockets().write(life_->connection, frame);
}

void Worker::wake_process() {
  // Bytes that are still to be sent will wake it just as well.
  if (sockets().unsent(life_->connection) == 0) tell(msg::ProcessWake{});
}

void Worker::report(bool all, Context& context) {
  for (auto batch = batches_.begin(); batch != batches_.end();) {
    // The shared memory may be ahead of the socket.
    if (is_rank() && batch->slot() != nullptr && !life_->all_heard) return;
    const bool over = batch->over();
    if (over || all) send_runs(*batch, over, context);
    if (batch->corrupt()) {
      refuse_as_corrupt();
      return;
    }
    if (over) end_rank_life();
    batch = over ? batches_.erase(batch) : std::next(batch);
  }
}

void Worker::send_runs(WorkerBatch& batch, bool ended, Context& context) {
  std::vector<msg::Run> runs = batch.harvest();
  if (batch.corrupt()) return;
  // First, so that it shares a commit with these results.
  if (life_) life_->process->meter().report(parent_, context);
  if (!runs.empty()) blameless_deaths_ = 0;
  if (runs.empty() && ended) {
    context.send(parent_, msg::WorkerResults{.batch = batch.id(), .ended = true});
  }
  for (msg::Run& run : runs) {
    msg::WorkerResults results{.batch = batch.id(), .ended = ended && &run == &runs.back()};
    results.runs.push_back(std::move(run));
    context.send(parent_, results);
  }
}

}  // namespace mesh
