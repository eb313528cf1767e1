// A job's workers on a member: hiring them, keeping them fed, and taking in what they return.
#include <algorithm>

#include "base/log.hpp"
#include "jobs/card_settings.hpp"
#include "jobs/held_job.hpp"
#include "jobs/runs.hpp"

namespace mesh {
namespace {

/// Each start takes a moment of the I/O thread, which also carries the heartbeats.
constexpr std::uint64_t max_starting_workers = 8;

bool has_payload(const msg::Run& run) {
  return std::any_of(run.notes.begin(), run.notes.end(), [](const msg::Note& note) {
    return std::any_of(note.outputs.begin(), note.outputs.end(), [](const msg::Output& output) {
      return output.stream == msg::Stream::payload;
    });
  });
}

template <class Batches>
std::size_t index_of(const Batches& batches, std::uint64_t id) {
  const auto found =
      std::find_if(batches.begin(), batches.end(), [&](const auto& one) { return one.id == id; });
  return static_cast<std::size_t>(found - batches.begin());
}

}  // namespace

void HeldJob::hire(Context& context) {
  if (!fetching_.empty() || workers_.size() >= slots_) return;
  if (!workers_.empty() && context.now() < hire_from_) return;
  const auto ready = static_cast<std::uint64_t>(
      std::count_if(workers_.begin(), workers_.end(), [](auto& one) { return one.second.ready; }));
  const std::uint64_t room = std::min(slots_, free_slots());
  const std::uint64_t wanted =
      std::min({slots_, runnable(), ready + max_starting_workers, busy_workers_ + room});
  while (workers_.size() < wanted &&
         slots_that_fit(shop_.capacity, shop_.used, needs_.context) > 0) {
    const std::uint64_t key = next_key().value_or(0);
    if (key == 0) return;
    shop_.owners[key] = lane_;
    workers_[key] = {};
    if (!needs_.context.cards.empty()) {
      shop_.contexts[key] = needs_.context;
      shop_.used.add(needs_.context, 1);
    }
    start_.leader = shop_.leader;
    context.spawn(address_of(key), start_);
  }
}

std::optional<std::uint64_t> HeldJob::next_key() {
  if (!gang_) return ++shop_.last_key;
  for (const auto& [id, lease] : leases_) {
    if (lease.may_assign() && !workers_.contains(raw(id))) return raw(id);
  }
  return std::nullopt;
}

bool HeldJob::has_left_seat(std::uint64_t key) const {
  const auto lease = leases_.find(LeaseId{key});
  return lease == leases_.end() || lease->second.left() == 0;
}

CardSet HeldJob::cards_awaited() const {
  if (lane_.cards == 0) return 0;
  const bool keeps_cards = !needs_.context.cards.empty();
  const std::uint64_t holding = keeps_cards ? workers_.size() : busy_workers_;
  const Resources cards{.cards = needs_.cards()};
  const bool waits = holding < std::min(slots_, runnable()) &&
                     slots_that_fit(shop_.capacity, shop_.used, cards) == 0;
  return waits ? lane_.cards : 0;
}

void HeldJob::yield(CardSet cards, Context& context) {
  if ((cards & lane_.cards) == 0 || needs_.context.cards.empty()) return;
  const std::uint64_t needed = std::min(slots_, runnable());
  for (auto next = workers_.begin(); next != workers_.end() && workers_.size() > needed;) {
    const auto worker = next++;
    if (worker->second.batches.empty()) retire(worker->first, context);
  }
}

bool HeldJob::may_occupy_slot() const {
  return busy_workers_ < slots_ && free_slots() > 0;
}

void HeldJob::assign(Context& context) {
  if (brake_.holds(shop_.outbox.last_confirmed())) return;
  bool starved = false;
  for (auto& [key, worker] : workers_) {
    if (!worker.ready || !worker.batches.empty() || !may_occupy_slot()) continue;
    if (shop_.clogged()) {
      worker.stalled = worker.stalled || worker.booked == context.now();
    } else if (!assign_to(key, worker, context)) {
      worker.stalled = false;
      starved = true;
    }
  }
  if (starved) {
    share_out(context);
  } else if (!gang_ && batch_size_.worth_queueing() && busy_workers_ <= slots_ &&
             !shop_.clogged()) {
    for (auto& [key, worker] : workers_) {
      if (worker.batches.size() == 1 && !worker.outdated) assign_to(key, worker, context);
    }
  }
}

bool HeldJob::assign_to(std::uint64_t key, Worker& worker, Context& context) {
  const auto source = std::find_if(leases_.begin(), leases_.end(), [&](const auto& one) {
    return one.second.may_assign() && (!gang_ || raw(one.first) == key);
  });
  if (source == leases_.end()) return false;
  HeldLease& lease = source->second;
  std::uint64_t waiting = 0;
  for (auto later = source; later != leases_.end(); ++later)
    waiting += later->second.waiting.count();
  const std::uint64_t fair_part = (waiting + slots_ - 1) / slots_;
  const std::uint64_t braked = std::max(brake_.most_in_a_batch(), batch_size_.width());
  RangeSet items = lease.waiting.take_front(std::min({batch_size_.items(), fair_part, braked}), 1);

  // The leader sends the next lease when it hears that this one has begun.
  if (lease.assigned.empty() && lease.state.done == 0) shop_.urgent = true;
  lease.changed = true;
  lease.assigned.insert(items);
  if (worker.batches.empty()) {
    ++busy_workers_;
    shop_.used.add(slot_, 1);
    pin(worker);
    worker.idle = {};
    worker.batch_began = context.now();
    if (!std::exchange(worker.stalled, false)) worker.booked = context.now();
  }
  context.send(address_of(key), msg::WorkerAssign{.batch = ++last_batch_,
                                                  .range = items.front(),
                                                  .attempt = lease.state.attempt,
                                                  .cpus = worker.cpus});
  worker.batches.push_back({.id = last_batch_, .lease = source->first, .items = std::move(items)});
  return true;
}

/// A worker has nothing to do, so the one with the most that has not started gives up half.
void HeldJob::share_out(Context& context) {
  Batch* richest = nullptr;
  std::uint64_t richest_key = 0;
  std::uint64_t most = 0;
  for (auto& [key, worker] : workers_) {
    for (Batch& batch : worker.batches) {
      if (batch.trims > 0) return;
      if (batch.all_started || batch.aborted || batch.items.empty()) continue;
      const std::uint64_t spare = batch.items.count() - (&batch == &worker.batches.front() ? 1 : 0);
      if (spare <= most) continue;
      richest = &batch;
      richest_key = key;
      most = spare;
    }
  }
  if (richest != nullptr) trim(richest_key, *richest, (most + 1) / 2, context);
}

void HeldJob::trim(std::uint64_t key, Batch& batch, std::uint64_t count, Context& context) const {
  ++batch.trims;
  context.send(address_of(key), msg::WorkerTrim{.batch = batch.id, .count = count});
}

void HeldJob::on(std::uint64_t /*key*/, const msg::WorkerWidth& width, Context& /*context*/) {
  batch_size_.widen(std::clamp<std::uint64_t>(width.items, 1, card_settings.max_width));
}

void HeldJob::on(std::uint64_t key, const msg::WorkerReady& /*ready*/, Context& /*context*/) {
  workers_.at(key).ready = true;
  if (workers_.size() >= slots_) shortage_.clear();
}

void HeldJob::on(std::uint64_t key, const msg::WorkerRefused& refused, Context& context) {
  const bool outdated = workers_.at(key).outdated;
  drop_worker(key);
  if (refused.refusal == msg::Refusal::bad_device) {
    for (const std::uint32_t device : devices_in(lane_.cards)) {
      context.send(local(Role::monitor), msg::CardFailed{.device = device, .why = refused.why});
    }
  } else if (outdated && !gang_) {
    return;
  }
  if (gang_) {
    if (leases_.contains(LeaseId{key})) refuse(LeaseId{key}, refused.refusal, refused.why);
    return;
  }
  if (refused.refusal == msg::Refusal::no_room && shortage_ != refused.why) {
    log::warning("job {} runs fewer items than it has slots: {}", raw(id_), refused.why);
  }
  shortage_ = refused.refusal == msg::Refusal::no_room ? refused.why : "";
  hire_from_ = context.now() + job_settings.held_off_no_room;
  if (workers_.empty()) refuse_all(refused.refusal, refused.why);
}

void HeldJob::on(std::uint64_t key, const msg::WorkerTrimmed& trimmed, Context& /*context*/) {
  auto& batches = workers_.at(key).batches;
  const std::size_t index = index_of(batches, trimmed.batch);
  if (index == batches.size()) return;
  Batch& batch = batches[index];
  --batch.trims;
  const RangeSet spare = batch.items.within(trimmed.range);
  batch.all_started = spare.empty();
  if (spare.empty()) return;
  batch.items.erase(spare);
  leases_.at(batch.lease).unassign(spare);
}

void HeldJob::on(std::uint64_t key, msg::WorkerResults results, Context& context) {
  Worker& worker = workers_.at(key);
  const std::size_t index = index_of(worker.batches, results.batch);
  if (index == worker.batches.size()) return;
  Batch& batch = worker.batches[index];
  // A batch that was trimmed to nothing can outlast its lease.
  if (const auto found = leases_.find(batch.lease); found != leases_.end()) {
    HeldLease& lease = found->second;
    if (index == 0) lease.busy += context.now() - std::exchange(worker.booked, context.now());
    for (msg::Run& run : results.runs) {
      batch.items.erase(run.range);
      lease.assigned.erase(run.range);
      batch.done += length(run.range);
      batch.bytes += weight(run);
      if (LargeOutputs::needed_for(run)) {
        if (has_payload(run)) batch_size_.note_packs();
        lease.securing.insert(run.range);
        shop_.large_outputs.secure({id_, batch.lease, std::move(run)}, ++shop_.last_key, context);
      } else {
        report(batch.lease, std::move(run));
      }
    }
    if (!is_empty(results.lost) && !batch.aborted) {
      batch.items.erase(results.lost);
      lease.assigned.erase(results.lost);
      lease.state.last_report = shop_.outbox.add_lost(id_, batch.lease, results.lost);
    }
    note_progress(lease);
  }
  if (!results.ended) {
    const bool swollen = batch.bytes > job_settings.max_batch_bytes && !batch.items.empty();
    if (swollen && batch.trims == 0 && !batch.all_started) trim(key, batch, UINT64_MAX, context);
    return;
  }
  if (index == 0) {
    batch_size_.learn(batch.done, context.now() - worker.batch_began, batch.bytes);
    worker.batch_began = worker.booked = context.now();
  }
  end_batch(worker, index);
}

void HeldJob::on(std::uint64_t key, const msg::Exited& exited, Context& context) {
  on(key,
     msg::WorkerRefused{.refusal = msg::Refusal::no_room,
                        .why = "a worker failed: " + exited.failure},
     context);
}

void HeldJob::end_batch(Worker& worker, std::size_t index) {
  const auto batch = worker.batches.begin() + static_cast<std::ptrdiff_t>(index);
  if (!batch->items.empty()) leases_.at(batch->lease).unassign(batch->items);
  worker.batches.erase(batch);
  if (!worker.batches.empty()) return;
  --busy_workers_;
  shop_.used.remove(slot_, 1);
  shop_.cores.release(worker.cpus);
}

void HeldJob::drop_worker(std::uint64_t key) {
  Worker& worker = workers_.at(key);
  while (!worker.batches.empty()) end_batch(worker, 0);
  workers_.erase(key);
  shop_.owners.erase(key);
}

void HeldJob::retire(std::uint64_t key, Context& context) {
  context.send(address_of(key), msg::WorkerRetire{});
  drop_worker(key);
}

void HeldJob::retire_workers(Context& context) {
  const bool all = dismissed_ && left() == 0;
  for (auto next = workers_.begin(); next != workers_.end();) {
    const auto& [key, worker] = *next++;
    const bool is_spent = gang_ ? has_left_seat(key) : worker.outdated;
    if (all || (is_spent && worker.batches.empty())) retire(key, context);
  }
}

std::optional<Address> HeldJob::worker_with(std::uint64_t position) const {
  for (const auto& [key, worker] : workers_) {
    for (const Batch& batch : worker.batches) {
      if (batch.items.contains(position)) return address_of(key);
    }
  }
  return std::nullopt;
}

}  // namespace mesh
