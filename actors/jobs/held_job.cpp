// A job's leases on a member: taking, cutting, refusing and telling of them.
#include "jobs/held_job.hpp"

#include <algorithm>

#include "jobs/runs.hpp"

namespace mesh {

HeldJob::HeldJob(const JobLane& lane, const msg::JobSpec& spec, Bytes encoded, Workshop& shop)
    : id_(lane.job),
      lane_(lane),
      rank_(rank_of(id_, spec)),
      revision_(spec.revision),
      kernel_(is_kernel(spec.programs, lane.variant)),
      gang_(spec.ranks > 0),
      open_(spec.open),
      shop_(shop),
      needs_(needs_of(spec)),
      slot_(needs_.slot),
      start_{.job = id_,
             .spec = std::move(encoded),
             .member_name = shop.self.name,
             .variant = lane.variant},
      list_hash_(spec.item_list) {
  if (!shop.self.host.empty()) {
    start_.gpus = uuids_of(shop.self.host.front(), needs_.cards());
    start_.hide_other_gpus = manages_gpus(shop.self.host.front());
  }
  if (lane.variant < spec.programs.size()) program_hash_ = spec.programs[lane.variant].hash;
}

void HeldJob::take(const msg::Grant& grant, Context& context) {
  const auto [place, is_new] = leases_.try_emplace(grant.lease);
  HeldLease& lease = place->second;
  lease.changed = true;
  if (!is_new) return;
  lease.state = {.lease = grant.lease,
                 .job = id_,
                 .attempt = grant.attempt,
                 .variant = lane_.variant,
                 .cards = lane_.cards};
  lease.waiting = RangeSet{grant.items};
  if (grant.lease > newest_) {
    newest_ = grant.lease;
    slots_ = grant.slots;
  }
  idle_ = {};
  dismissed_ = false;
  if (fetching_.empty()) {
    fetch(program_hash_, start_.program, context);
    fetch(list_hash_, start_.item_list, context);
  }
}

void HeldJob::fetch(const std::string& hash, const std::string& path, Context& context) {
  if (hash.empty() || !path.empty()) return;
  const std::uint64_t tag = ++shop_.last_key;
  shop_.owners[tag] = lane_;
  fetching_[tag] = hash;
  context.send(local(Role::blobs), msg::BlobFetch{.hash = hash}, tag);
}

void HeldJob::on_fetched(const Payload& answer, std::uint64_t tag) {
  const auto hash = fetching_.extract(tag);
  if (!hash) return;
  if (const auto here = answer.as<msg::BlobHere>()) {
    (hash.mapped() == program_hash_ ? start_.program : start_.item_list) = here->path;
    return;
  }
  // The next lease asks for both again.
  fetching_.clear();
  refuse_all(msg::Refusal::missing, "cannot get the job's program or item list: " +
                                        answer.as<msg::Failure>().value_or(msg::Failure{}).message);
}

void HeldJob::refuse(LeaseId lease, msg::Refusal refusal, const std::string& why) {
  HeldLease& held = leases_.at(lease);
  if (held.waiting.empty()) return;
  held.state.refusal = refusal;
  held.state.why = why;
  held.recalled = true;
  held.give(RangeSet{held.waiting});
  shop_.urgent = true;
}

void HeldJob::refuse_all(msg::Refusal refusal, const std::string& why) {
  for (const auto& [id, lease] : leases_) refuse(id, refusal, why);
}

void HeldJob::cut(const msg::Cut& cut) {
  HeldLease& lease = leases_.at(cut.lease);
  if (cut.serial <= (lease.cutting ? lease.cutting->serial : lease.state.cut) || lease.ended)
    return;
  lease.cutting = {.serial = cut.serial,
                   .count = cut.count,
                   .stop = RangeSet{cut.stop},
                   .signal = cut.signal,
                   .grace_ms = cut.grace_ms};
  lease.recalled = lease.recalled || cut.count == UINT64_MAX;
}

void HeldJob::end(LeaseId lease, bool job_over) {
  HeldLease& held = leases_.at(lease);
  if (!held.ended) held.cutting = {.count = UINT64_MAX, .stop = held.assigned};
  held.ended = held.recalled = true;
  dismissed_ = dismissed_ || job_over;
}

void HeldJob::forget_cuts() {
  for (auto& [id, lease] : leases_) {
    if (lease.cutting) lease.cutting->serial = lease.state.cut;
  }
}

void HeldJob::advance(Context& context) {
  for (auto& [id, lease] : leases_) {
    if (lease.recalled) lease.give(RangeSet{lease.waiting});
    if (lease.cutting) advance_cut(id, lease, context);
    // While the job goes on, a finished item counts even if its lease has been given up.
    if (lease.ended && dismissed_ && !lease.securing.empty()) shop_.large_outputs.give_up(id);
  }
  std::erase_if(leases_,
                [](const auto& one) { return one.second.ended && one.second.left() == 0; });
  retire_workers(context);
  if (!take_on_needs()) return;
  hire(context);
  assign(context);
}

void HeldJob::advance_cut(LeaseId id, HeldLease& lease, Context& context) {
  HeldLease::Cutting& cut = *lease.cutting;
  lease.give(lease.waiting.within(cut.stop));
  if (!lease.securing.empty() &&
      lease.securing.within(cut.stop).count() == lease.securing.count()) {
    shop_.large_outputs.give_up(id);
  }
  const bool ask = !std::exchange(cut.workers_asked, true) &&
                   (lease.waiting.count() < cut.count || !lease.assigned.within(cut.stop).empty());
  bool trimming = false;
  for (auto& [key, worker] : workers_) {
    for (Batch& batch : worker.batches) {
      if (batch.lease != id || batch.items.empty()) continue;
      if (ask) trim(key, batch, batch.items.count(), context);
      trimming = trimming || batch.trims > 0;
      // Beside other items, one that is to be stopped may have finished, and its result be on its
      // way; an abort would hit the wrong one. A whole tick later, that is no longer so.
      const std::uint64_t doomed = batch.items.within(cut.stop).count();
      const bool certain = doomed == batch.items.count() || (doomed > 0 && cut.age > 1);
      if (batch.trims == 0 && certain && !std::exchange(batch.aborted, true)) {
        context.send(
            address_of(key),
            msg::WorkerAbort{.batch = batch.id, .signal = cut.signal, .grace_ms = cut.grace_ms});
      }
    }
  }
  if (trimming) return;
  if (!std::exchange(cut.tail_given, true)) {
    lease.give(RangeSet{lease.waiting}.take_back(cut.count));
    shop_.urgent = true;
  }
  if (!lease.assigned.within(cut.stop).empty()) return;
  lease.state.cut = cut.serial;
  lease.cutting.reset();
  shop_.urgent = true;
  note_progress(lease);
}

void HeldJob::report(LeaseId id, msg::Run run) {
  HeldLease& lease = leases_.at(id);
  lease.state.done += length(run.range);
  run.variant = lane_.variant;
  const std::uint64_t results = length(run.range);
  const std::uint64_t quick_failures = quick_failures_in(run, run.range);
  lease.state.last_report = shop_.outbox.add(id_, id, std::move(run));
  if (brake_.note(results, quick_failures, lease.state.last_report)) shop_.outbox.hurry();
}

void HeldJob::on_secured(LeaseRun secured) {
  HeldLease& lease = leases_.at(secured.lease);
  lease.securing.erase(secured.run.range);
  if (!secured.dropped) {
    report(secured.lease, std::move(secured.run));
    shop_.large_outputs.pin(std::move(secured.blobs), lease.state.last_report);
  }
  note_progress(lease);
}

void HeldJob::note_progress(HeldLease& lease) {
  lease.changed = true;
  const std::uint64_t all_left = left();
  // These may be the results that the job's end is waiting for.
  // Whoever feeds an open job may be waiting for them too, beside an item that takes long.
  if (all_left == 0 || (open_ && !has_waiting_items())) shop_.outbox.hurry();
  // Either way the leader has something to lend.
  if (lease.left() == 0 || all_left < slots_) shop_.urgent = true;
}

std::uint64_t HeldJob::left() const {
  std::uint64_t total = 0;
  for (const auto& [id, lease] : leases_) total += lease.left();
  return total;
}

std::uint64_t HeldJob::runnable() const {
  std::uint64_t total = 0;
  for (const auto& [id, lease] : leases_) total += lease.waiting.count() + lease.assigned.count();
  return total;
}

bool HeldJob::has_waiting_items() const {
  return std::any_of(leases_.begin(), leases_.end(),
                     [](const auto& one) { return !one.second.waiting.empty(); });
}

void HeldJob::list_blobs(std::vector<std::string>& hashes) const {
  const std::string sent = decode<msg::JobSpec>(start_.spec).value_or(msg::JobSpec{}).sent;
  for (const std::string& hash : {program_hash_, list_hash_, sent}) {
    if (!hash.empty()) hashes.push_back(hash);
  }
}

void HeldJob::tick() {
  for (auto& [id, lease] : leases_) {
    if (lease.cutting) ++lease.cutting->age;
  }
  if (leases_.empty()) idle_ += job_settings.tick;
  for (auto& [key, worker] : workers_) {
    if (worker.batches.empty()) worker.idle += job_settings.tick;
  }
  if (idle_ >= job_settings.worker_linger && (!open_ || workers_.empty())) dismissed_ = true;
}

void HeldJob::tell(bool all, bool owed, Instant now, std::vector<msg::LeaseState>& states) {
  std::map<LeaseId, std::size_t> told;
  for (auto& [id, lease] : leases_) {
    // One that has ended is named at each tick for as long as its processes last.
    const bool has_news = std::exchange(lease.changed, false) && !lease.ended;
    if (!has_news && !all) continue;
    told[id] = states.size();
    msg::LeaseState& state = states.emplace_back(lease.state);
    state.slots = static_cast<std::uint32_t>(slots_);
    state.left = lease.left();
    state.width = batch_size_.width();
    state.busy_ns = static_cast<std::uint64_t>(lease.busy.count());
    state.given = lease.given.ranges();
    if (state.refusal == msg::Refusal::none) state.why = hindrance();
    if (!owed || lease.ended) continue;
    RangeSet items = shop_.outbox.unconfirmed_of(id);
    for (const auto* part : {&lease.waiting, &lease.assigned, &lease.securing}) items.insert(*part);
    state.owed = items.ranges();
  }
  if (told.empty()) return;
  for (const auto& [key, worker] : workers_) {
    if (worker.batches.empty() || worker.batches.front().items.empty()) continue;
    const Batch& batch = worker.batches.front();
    if (const auto index = told.find(batch.lease); index != told.end()) {
      msg::LeaseState& state = states[index->second];
      state.running.push_back(batch.items.front().first());
      // The item began no later than its batch, or than the last result before it came.
      state.running_ms.push_back(to_ms(now - std::max(worker.batch_began, worker.booked)));
      state.busy_ns += static_cast<std::uint64_t>((now - worker.booked).count());
    }
  }
}

}  // namespace mesh
