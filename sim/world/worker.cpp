// Runs one simulated item at a time.
#include "world/worker.hpp"

#include <algorithm>

#include "base/ranges.hpp"
#include "jobs/runs.hpp"
#include "schema/parcels.hpp"

namespace mesh::sim {
namespace {

constexpr std::uint64_t alarm_kinds = 4;
constexpr Duration flush_delay = 40ms;

}  // namespace

void Worker::receive(const Envelope& mail, Context& context) {
  if (mail.from.role == Role::courier) return from_courier(mail, context);
  dispatch<msg::Tick, msg::WorkerAssign, msg::WorkerTrim, msg::WorkerAbort, msg::WorkerStart,
           msg::WorkerRetire>(mail.payload, [&](const auto& one) { this->on(one, context); });
}

void Worker::wake(Alarm alarm, Duration delay, Context& context) const {
  context.after(delay, msg::Tick{.serial = serial_ * alarm_kinds + raw(alarm)});
}

void Worker::on(const msg::WorkerStart& start, Context& context) {
  executor_ = context.sender();
  start_ = start;
  spec_ = decode<msg::JobSpec>(start.spec).value();
  items_ = Items::from_setup(spec_.setup);
  if (spec_.send_each.empty()) {
    return wake(Alarm::ready, world_.random().between(500us, 5ms), context);
  }
  context.send(
      local(Role::courier),
      msg::PrepareFiles{.job = start.job, .origin = spec_.origin, .check_only = start.check_only});
}

void Worker::from_courier(const Envelope& mail, Context& context) {
  if (mail.payload.is<msg::FilesPrepared>()) return ready(context);
  const Result<ParcelWait::News> news = parcel_.on_mail(mail, context);
  if (news) {
    if (*news == ParcelWait::News::wrong_bytes)
      world_.fail("an item got another's input, or its own out of order");
    if (*news == ParcelWait::News::arrived) start_next(context);
    return;
  }
  if (news.error().fault != Fault::unavailable) {
    world_.fail("an item was blamed for its input: " + news.error().message);
  }
  flush(false, context);
  context.send(executor_,
               msg::WorkerRefused{.refusal = msg::Refusal::missing, .why = news.error().message});
  context.exit();
}

void Worker::ready(Context& context) {
  if (host_.lacks_folder) {
    context.send(executor_, msg::WorkerRefused{.refusal = msg::Refusal::missing,
                                               .why = "it has no such folder"});
  } else {
    context.send(executor_, msg::WorkerReady{});
  }
  if (host_.lacks_folder || start_.check_only) context.exit();
}

void Worker::on(const msg::WorkerAssign& assign, Context& context) {
  batches_.push_back(assign);
  if (batches_.size() > 2) world_.fail("a worker was given a third batch");
  start_next(context);
}

void Worker::on(const msg::WorkerTrim& trim, Context& context) {
  msg::WorkerTrimmed trimmed{.batch = trim.batch};
  for (auto& batch : batches_) {
    if (batch.batch != trim.batch) continue;
    const std::uint64_t cut = batch.range.end() - std::min(trim.count, length(batch.range));
    trimmed.range = {cut, batch.range.end()};
    batch.range = {batch.range.first(), cut};
  }
  context.reply(trimmed);
}

void Worker::on(const msg::WorkerAbort& abort, Context& context) {
  const auto batch = std::find_if(batches_.begin(), batches_.end(),
                                  [&](const auto& one) { return one.batch == abort.batch; });
  if (batch == batches_.end()) return;
  if (batch != batches_.begin()) {
    batches_.erase(batch);
    context.reply(msg::WorkerResults{.batch = abort.batch, .ended = true});
    return;
  }
  batch->range = {};
  // Its item's input is still on its way.
  if (!running_) return start_next(context);
  ending_ = Ending::stopped;
  ++serial_;
  wake(Alarm::item_over, world_.random().between(100us, from_ms(spec_.grace_ms)), context);
}

void Worker::on(const msg::WorkerRetire& /*retire*/, Context& context) {
  context.exit();
}

void Worker::on(const msg::Tick& tick, Context& context) {
  switch (static_cast<Alarm>(tick.serial % alarm_kinds)) {
    case Alarm::ready:
      return ready(context);
    case Alarm::flush:
      flush_set_ = false;
      return flush(false, context);
    case Alarm::item_over:
      if (tick.serial / alarm_kinds == serial_) end_item(context);
  }
}

void Worker::start_next(Context& context) {
  if (running_) return;
  while (!batches_.empty() && is_empty(batches_.front().range)) flush(true, context);
  if (batches_.empty()) return;
  msg::WorkerAssign& batch = batches_.front();
  const std::uint64_t position = batch.range.first();
  if (!spec_.send_each.empty() && !parcel_.take(position, context)) return;
  batch.range = {position + 1, batch.range.end()};
  running_ = {host_.id(), start_.job, position, batch.attempt, spec_.cpus};
  host_.item_cpus += spec_.cpus;
  world_.each_observer([&](Observer& observer) { observer.on_item_start(*running_); });

  Duration length = from_seconds(to_seconds(items_.length(position)) * host_.slowness);
  ending_ = items_.fails(position, batch.attempt) ? Ending::failed : Ending::succeeded;
  if (items_.hangs(position)) length = from_ms(spec_.item_timeout_ms);
  if (world_.take_worker_kill(host_)) {
    ending_ = Ending::lost;
    length = world_.random().between(1us, length + 1us);
  }
  ++serial_;
  wake(Alarm::item_over, length + 1us, context);
}

void Worker::end_item(Context& context) {
  const ItemRun run = *std::exchange(running_, std::nullopt);
  host_.item_cpus -= run.cpus;
  world_.each_observer([&](Observer& observer) { observer.on_item_end(run, ending_); });
  if (ending_ == Ending::lost) {
    results_.lost = only(run.position);
    batches_.front().range = {};
  } else if (ending_ != Ending::stopped) {
    add_result(run, ending_ == Ending::failed);
  }
  start_next(context);
  if (!results_.runs.empty() && !std::exchange(flush_set_, true)) {
    wake(Alarm::flush, flush_delay, context);
  }
}

void Worker::add_result(const ItemRun& run, bool failed) {
  msg::Run one{.range = only(run.position),
               .attempt = run.attempt,
               .sparse = spec_.keep != msg::Keep::collect};
  const std::int64_t value = items_.value(run.position);
  const bool kept = !one.sparse || (spec_.keep == msg::Keep::nonzero && value != 0);
  if (kept) one.values = {value};
  if (kept && one.sparse) one.positions = {run.position};
  if (failed) {
    one.notes = {{.position = run.position, .failed = true, .why = "it was meant to"}};
  } else if (items_.payload_bytes > 0) {
    const msg::Output payload{
        .stream = msg::Stream::payload, .size = items_.payload_bytes, .offset = pack_.size()};
    one.notes = {{.position = run.position, .outputs = {payload}}};
    pack_ += items_.payload(run.position);
  } else if (const std::string output = items_.large_output(run.position);
             kept && !output.empty()) {
    const std::string path = world_.spool(host_, output);
    one.notes = {{.position = run.position, .outputs = {{.size = output.size(), .path = path}}}};
  }
  if (results_.runs.empty() || !join(results_.runs.back(), one)) {
    results_.runs.push_back(std::move(one));
  }
}

/// Now and then the items of one pack are told in two messages.
void Worker::close_pack(Context& context) {
  const std::string path = world_.spool(host_, std::exchange(pack_, {}));
  for (msg::Run& run : results_.runs) {
    for (msg::Note& note : run.notes) {
      for (msg::Output& output : note.outputs) output.path = path;
    }
  }
  msg::Run& run = results_.runs.front();
  if (length(run.range) < 2 || world_.random().one_in(2)) return;
  const Range head = only(run.range.first());
  context.send(executor_, msg::WorkerResults{.batch = results_.batch, .runs = {slice(run, head)}});
  run = slice(run, {head.end(), run.range.end()});
}

void Worker::flush(bool ended, Context& context) {
  if (!ended && results_.runs.empty()) return;
  results_.batch = batches_.front().batch;
  if (!pack_.empty()) close_pack(context);
  results_.ended = ended;
  context.send(executor_, std::exchange(results_, {}));
  if (ended) batches_.pop_front();
}

}  // namespace mesh::sim
