// Reads parts through the desk, outwaits elections, and keeps those that were used last.
#include "files/part_shelf.hpp"

#include <algorithm>
#include <vector>

#include "base/units.hpp"
#include "files/settings.hpp"
#include "schema/blobs.hpp"

namespace mesh {
namespace {

std::uint64_t shelf_weight(const msg::AddedPart& added) {
  constexpr std::uint64_t entry_bytes = 256;
  return entry_bytes + added.part.size();
}

Error no_inputs_for(const std::string& why) {
  return unavailable("cannot get the items' inputs: {}", why);
}

}  // namespace

void PartShelf::on_want(const msg::WantPart& want, Serials& serials, Context& context) {
  waiters_[context.sender().key] = {
      .worker = context.asker(), .job = want.job, .position = want.position};
  proceed(serials, context);
}

void PartShelf::on_answer(const msg::Answer& answer, Serials& serials, Context& context) {
  const auto reading = std::find_if(readings_.begin(), readings_.end(), [&](const auto& one) {
    return one.second.tag == context.tag();
  });
  if (reading == readings_.end()) return;
  const JobId job = reading->first;
  const Payload body(answer.kind, answer.body);
  const auto refusal = body.as<msg::Failure>();
  if (auto page = body.as<msg::Inputs>()) {
    for (msg::AddedPart& added : page->parts) shelve(job, std::move(added));
  }
  if (find(job, reading->second.position) != nullptr) {
    readings_.erase(reading);
  } else if (refusal && refusal->fault != Fault::unavailable && !answer.stale) {
    readings_.erase(reading);
    turn_away(job, refusal->message, context);
  } else {
    // There is no leader, and the replica that answered lags.
    reading->second.beats_left = 1;
  }
  proceed(serials, context);
  make_room();
}

void PartShelf::on_blob(const Payload& answer, Context& context) {
  const auto found = std::find_if(waiters_.begin(), waiters_.end(), [&](const auto& one) {
    return one.second.fetch != 0 && one.second.fetch == context.tag();
  });
  if (found == waiters_.end()) return;
  const PartWaiter& waiter = found->second;
  if (const auto here = answer.as<msg::BlobHere>()) {
    context.answer(waiter.worker, msg::PartHere{.first = waiter.fetched.first,
                                                .count = waiter.fetched.count,
                                                .path = here->path});
  } else {
    context.answer(waiter.worker,
                   no_inputs_for(answer.as<msg::Failure>().value_or(Error{}).message));
  }
  waiters_.erase(found);
}

void PartShelf::beat(Serials& serials, Context& context) {
  for (auto place = waiters_.begin(); place != waiters_.end();) {
    PartWaiter& waiter = place->second;
    ++waiter.beats;
    if (waiter.fetch == 0 && waiter.beats > file_settings.part_patience_beats) {
      const Duration waited = file_settings.beat * file_settings.part_patience_beats;
      context.answer(waiter.worker, no_inputs_for(fmt::format(
                                        "no leader has answered for {}; see `mesh status` there",
                                        format_duration(waited))));
      place = waiters_.erase(place);
      continue;
    }
    // The blobs actor always answers, unless it is restarted.
    if (waiter.fetch != 0 && waiter.beats % file_settings.part_patience_beats == 0) {
      context.send(local(Role::blobs), msg::BlobFetch{.hash = waiter.fetched.blob}, waiter.fetch);
    }
    ++place;
  }
  for (auto& [job, reading] : readings_) --reading.beats_left;
  std::erase_if(readings_, [](const auto& one) { return one.second.beats_left == 0; });
  for (auto part = parts_.begin(); part != parts_.end();) {
    const bool is_old = ++part->second.unused_beats > file_settings.unused_part_beats;
    part = is_old ? discard(part) : std::next(part);
  }
  proceed(serials, context);
}

PartShelf::ShelvedPart* PartShelf::find(JobId job, std::uint64_t position) {
  auto found = parts_.upper_bound({job, position});
  if (found == parts_.begin()) return nullptr;
  --found;
  if (found->first.first != job) return nullptr;
  const msg::AddedPart& added = found->second.added;
  return position - added.first < added.count ? &found->second : nullptr;
}

void PartShelf::shelve(JobId job, msg::AddedPart added) {
  const auto [place, is_new] = parts_.try_emplace({job, added.first});
  if (!is_new) return;
  kept_bytes_ += shelf_weight(added);
  place->second = {.added = std::move(added), .last_use = ++last_use_};
}

PartShelf::Parts::iterator PartShelf::discard(Parts::iterator part) {
  kept_bytes_ -= shelf_weight(part->second.added);
  return parts_.erase(part);
}

/// Goes down to three quarters, so that the sorting is rare.
void PartShelf::make_room() {
  if (kept_bytes_ <= file_settings.shelf_bytes) return;
  std::vector<Parts::iterator> by_use;
  for (auto part = parts_.begin(); part != parts_.end(); ++part) by_use.push_back(part);
  std::sort(by_use.begin(), by_use.end(), [](const auto& left, const auto& right) {
    return left->second.last_use < right->second.last_use;
  });
  for (auto part = by_use.begin(); kept_bytes_ > file_settings.shelf_bytes / 4 * 3; ++part) {
    discard(*part);
  }
}

void PartShelf::proceed(Serials& serials, Context& context) {
  std::map<JobId, std::uint64_t> lowest_unknown;
  for (auto place = waiters_.begin(); place != waiters_.end();) {
    auto& [key, waiter] = *place++;
    if (waiter.fetch != 0) continue;
    ShelvedPart* part = find(waiter.job, waiter.position);
    if (part == nullptr) {
      std::uint64_t& lowest = lowest_unknown.try_emplace(waiter.job, UINT64_MAX).first->second;
      lowest = std::min(lowest, waiter.position);
      continue;
    }
    part->last_use = ++last_use_;
    part->unused_beats = 0;
    const msg::AddedPart& added = part->added;
    if (added.blob.empty()) {
      context.answer(waiter.worker,
                     msg::PartHere{.first = added.first, .count = added.count, .part = added.part});
      waiters_.erase(std::uint64_t{key});
    } else {
      waiter.fetched = added;
      waiter.fetch = serials.next(context);
      context.send(local(Role::blobs), msg::BlobFetch{.hash = added.blob}, waiter.fetch);
    }
  }
  for (const auto& [job, position] : lowest_unknown) {
    if (readings_.contains(job)) continue;
    const std::uint64_t tag = serials.next(context);
    readings_[job] = {tag, position, file_settings.part_reading_beats};
    const Payload query = msg::InputsQuery{.job = job, .position = position};
    context.send(local(Role::desk), msg::Ask{.kind = query.kind(), .body = query.copy()}, tag);
  }
}

void PartShelf::turn_away(JobId job, const std::string& why, Context& context) {
  std::erase_if(waiters_, [&](const auto& one) {
    const bool goes = one.second.job == job && one.second.fetch == 0;
    if (goes) context.answer(one.second.worker, no_inputs_for(why));
    return goes;
  });
}

}  // namespace mesh
