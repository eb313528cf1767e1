// Runs one simulated item at a time.
#include "world/worker.hpp"

#include <algorithm>

#include "base/ranges.hpp"
#include "jobs/lane.hpp"
#include "jobs/runs.hpp"
#include "schema/cards.hpp"
#include "schema/parcels.hpp"

namespace mesh::sim {
namespace {

constexpr std::uint64_t alarm_kinds = 4;
constexpr Duration flush_delay = 40ms;
constexpr std::uint64_t card_width = 3;
constexpr double card_speed = 20;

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
  if (is_program() && !start.check_only) hold_cards(true);
  if (spec_.send_each.empty()) {
    return wake(Alarm::ready, world_.random().between(500us, 5ms), context);
  }
  context.send(
      local(Role::courier),
      msg::PrepareFiles{.job = start.job, .origin = spec_.origin, .check_only = start.check_only});
}

void Worker::from_courier(const Envelope& mail, Context& context) {
  if (mail.payload.is<msg::FilesPrepared>()) return ready(context);
  if (spec_.open) {
    if (retired_) return;
    const Result<> taken = part_.on_mail(mail);
    return taken ? start_next(context) : give_up(taken.error(), context);
  }
  const Result<ParcelWait::News> news = parcel_.on_mail(mail, context);
  if (news) {
    if (*news == ParcelWait::News::wrong_bytes)
      world_.fail("an item got another's input, or its own out of order");
    if (*news == ParcelWait::News::arrived) start_next(context);
    return;
  }
  give_up(news.error(), context);
}

void Worker::give_up(const Error& error, Context& context) {
  if (error.fault != Fault::unavailable) {
    world_.fail("an item was blamed for its input: " + error.message);
  }
  flush(false, context);
  context.send(executor_,
               msg::WorkerRefused{.refusal = msg::Refusal::missing, .why = error.message});
  leave(context);
}

bool Worker::is_kernel() const {
  return mesh::is_kernel(spec_.programs, start_.variant) && !start_.check_only;
}

void Worker::hold_cards(bool holds) {
  const CardNeed need =
      is_kernel() ? CardNeed{whole_card} : CardNeed{spec_.gpu_millis, spec_.gpu_mem_bytes};
  std::uint32_t found = 0;
  for (const msg::Gpu& card : host_.record.host.front().gpus) {
    if (std::count(start_.gpus.begin(), start_.gpus.end(), card.uuid) == 0) continue;
    const std::uint32_t millis = need.millis_on(card);
    found += millis > 0 ? 1 : 0;
    std::uint64_t& taken = host_.item_cards[card.uuid];
    taken = holds ? taken + millis : taken - millis;
    if (taken > whole_card) world_.fail(card.uuid + " is given to more work than it holds");
  }
  if (found != need.count()) world_.fail("a worker has other cards than its job asked for");
}

std::optional<msg::WorkerRefused> Worker::refusal() {
  if (host_.lacks_folder)
    return {{.refusal = msg::Refusal::missing, .why = "it has no such folder"}};
  if (!is_kernel()) return std::nullopt;
  if (std::exchange(host_.dooms_a_card, false)) {
    return {{.refusal = msg::Refusal::bad_device, .why = "it was meant to fail"}};
  }
  // A simulated fatbin has code only for the newer cards.
  const auto is_too_old = [&](const msg::Gpu& card) {
    return card.uuid == start_.gpus.at(0) && card.capability < 90;
  };
  const std::vector<msg::Gpu>& cards = host_.record.host.front().gpus;
  if (spec_.programs[start_.variant].form == msg::Form::fatbin &&
      std::any_of(cards.begin(), cards.end(), is_too_old)) {
    return {{.refusal = msg::Refusal::unsupported, .why = "it has no code for this card"}};
  }
  return std::nullopt;
}

void Worker::ready(Context& context) {
  if (retired_) return;
  if (const auto refused = refusal()) {
    context.send(executor_, *refused);
    return leave(context);
  }
  if (is_kernel()) context.send(executor_, msg::WorkerWidth{.items = card_width});
  context.send(executor_, msg::WorkerReady{});
  if (start_.check_only) context.exit();
}

void Worker::leave(Context& context) {
  if (is_program() && !start_.check_only) hold_cards(false);
  context.exit();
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
  const Duration grace =
      from_ms(abort.grace_ms >= 0 ? static_cast<std::uint64_t>(abort.grace_ms) : spec_.grace_ms);
  wake(Alarm::item_over, world_.random().between(100us, std::max<Duration>(grace, 101us)), context);
}

void Worker::on(const msg::WorkerRetire& /*retire*/, Context& context) {
  if (start_.gpus.empty()) return leave(context);
  // A context takes a while to go.
  retired_ = true;
  wake(Alarm::gone, world_.random().between(1ms, 300ms), context);
}

void Worker::on(const msg::Tick& tick, Context& context) {
  switch (static_cast<Alarm>(tick.serial % alarm_kinds)) {
    case Alarm::ready:
      return ready(context);
    case Alarm::gone:
      return leave(context);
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
  if (spec_.open && !part_.take(start_.job, position, context)) return;
  batch.range = {position + 1, batch.range.end()};
  running_ = {host_.id(), start_.job, position, batch.attempt, is_kernel() ? 0 : spec_.cpus};
  host_.item_cpus += running_->cpus;
  if (!is_program()) hold_cards(true);
  world_.each_observer([&](Observer& observer) { observer.on_item_start(*running_); });

  Duration length = from_seconds(to_seconds(items_.length(position)) * host_.slowness /
                                 (is_kernel() ? card_speed : 1));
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
  use_ = {.cpu_us = use_.cpu_us + cpu_us_per_run, .peak_rss_bytes = 1U << 20U};
  if (!is_program()) hold_cards(false);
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
  if (use_.cpu_us > 0) context.send(executor_, std::exchange(use_, {}));
  context.send(executor_, std::exchange(results_, {}));
  if (ended) batches_.pop_front();
}

}  // namespace mesh::sim
