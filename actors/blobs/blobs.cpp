// Lets the requests for one blob share one search, and bounds the transfers.
#include "blobs/blobs.hpp"

#include <algorithm>

#include "blobs/blob_disk.hpp"
#include "fleet/view.hpp"

namespace mesh {
namespace {

/// These use a blob's file for as long as they live.
bool pins_what_it_fetches(Role role) {
  return role == Role::service || role == Role::runner || role == Role::worker ||
         role == Role::gpu_worker || role == Role::rank;
}

}  // namespace

void Blobs::receive(const Envelope& mail, Context& context) {
  const Payload& payload = mail.payload;
  if (take_request(payload, context)) return;
  if (payload.is<msg::Start>()) {
    context.send(local(Role::roster), msg::WatchFleet{});
  } else if (payload.is<msg::FleetView>()) {
    on_view(payload, context);
  } else if (payload.is<msg::Tick>()) {
    on_beat(context);
  } else if (payload.is<msg::BlobPinsQuery>()) {
    tell_pins(context);
  } else if (const auto exited = payload.as<msg::Exited>()) {
    on_exit(*exited, context);
  } else {
    on_answer(payload, context);
  }
}

bool Blobs::take_request(const Payload& request, Context& context) {
  if (request.is<msg::BlobWrite>() || request.is<msg::BlobAdopt>() ||
      request.is<msg::BlobUsageQuery>()) {
    if (!admit(context)) return true;
    // Checkpoints and sums pass the quota: they are on the disk already, and replace other blobs.
    const auto output =
        context.sender().role == Role::executor ? request.as<msg::BlobAdopt>() : std::nullopt;
    call_disk({.waiter = {context.asker()}},
              output ? encode(msg::BlobAdoptOutput{.path = output->path}) : request, context);
    return true;
  }
  return dispatch<msg::BlobFetch, msg::BlobRead, msg::BlobSecure, msg::BlobKeep>(
      request, [&](const auto& message) {
        if (!is_blob_hash(message.hash)) {
          context.reply(not_a_hash(message.hash));
        } else if (admit(context)) {
          on(message, context);
        }
      });
}

void Blobs::on(const msg::BlobFetch& fetch, Context& context) {
  if (Pins* pins = pins_of(context.sender(), context)) {
    // A rank has no more use for the checkpoints of its earlier lives.
    if (context.sender().role == Role::rank) pins->fetched.clear();
    std::erase(pins->fetched, fetch.hash);
    pins->fetched.push_back(fetch.hash);
    if (pins->fetched.size() > settings_.max_pins_each) pins->fetched.pop_front();
  }
  // It reads an item list by its path for some seconds, and then asks again.
  if (context.sender().role == Role::courier) {
    context.send(local(Role::blob_disk), msg::BlobExpect{.hash = fetch.hash});
  }
  want(fetch.hash, fetch.holders, {context.asker()}, context);
}

void Blobs::on(const msg::BlobRead& read, Context& context) {
  want(read.hash, read.holders, {context.asker(), read}, context);
}

void Blobs::on(const msg::BlobSecure& secure, Context& context) {
  want(secure.hash, {}, {context.asker(), secure}, context);
}

void Blobs::on(const msg::BlobKeep& keep, Context& context) {
  const Asker asker = context.tag() == 0 ? Asker{} : context.asker();
  const auto wanted = wants_.find(keep.hash);
  const bool repeated = wanted != wants_.end() &&
                        std::any_of(wanted->second.waiters.begin(), wanted->second.waiters.end(),
                                    [&](const Waiter& waiter) { return waiter.asker == asker; });
  if (!repeated) {
    want(keep.hash, keep.holders.empty() ? std::vector{context.sender().member} : keep.holders,
         {asker, keep}, context);
  } else if (asker.tag != 0) {
    context.reply(msg::BlobBusy{});
  }
}

/// Null for an actor whose blobs are not pinned.
Blobs::Pins* Blobs::pins_of(const Address& user, Context& context) {
  if (!pins_what_it_fetches(user.role) || user.member != context.self().member) return nullptr;
  const auto [place, is_new] = pins_.try_emplace(local(user.role, user.key));
  if (is_new) context.watch(place->first);
  return &place->second;
}

void Blobs::tell_pins(Context& context) const {
  msg::BlobPins all;
  for (const auto& [user, pins] : pins_) {
    all.hashes.insert(all.hashes.end(), pins.fetched.begin(), pins.fetched.end());
    if (!pins.adopted.empty()) all.hashes.push_back(pins.adopted);
  }
  for (const auto& [hash, wanted] : wants_) all.hashes.push_back(hash);
  for (const auto& [tag, securing] : securings_) all.hashes.push_back(securing.spreading.hash());
  context.reply(all);
}

void Blobs::on_view(const Payload& payload, Context& context) {
  auto view = payload.as<msg::FleetView>();
  if (!view) return;
  view_ = std::move(*view);
  view_payload_ = payload;
  for (const auto& [key, hash] : transfers_) context.send(local(Role::transfer, key), payload);
  start_transfers(context);
  proceed_all(context);
}

void Blobs::on_beat(Context& context) {
  for (auto& [tag, securing] : securings_) securing.spreading.beat(context);
  proceed_all(context);
  beating_ = !securings_.empty();
  if (beating_) context.after(SpreadingSettings{}.beat, msg::Tick{});
}

void Blobs::on_exit(const msg::Exited& exited, Context& context) {
  if (pins_what_it_fetches(exited.role)) {
    pins_.erase(local(exited.role, exited.key));
    return;
  }
  const Payload outcome =
      failure("the blob store of {} failed ({}); try again", name_of(view_, context.self().member),
              exited.failure.empty() ? "it was stopped" : exited.failure);
  if (exited.role == Role::transfer) {
    end_transfer(exited.key, outcome, context);
    return;
  }
  for (const auto& [tag, call] : std::exchange(disk_calls_, {})) {
    if (call.wanted.empty()) {
      context.answer(call.waiter.asker, outcome);
    } else {
      settle(call.wanted, outcome, context);
    }
  }
}

void Blobs::on_answer(const Payload& answer, Context& context) {
  if (const auto securing = securings_.find(context.tag()); securing != securings_.end()) {
    securing->second.spreading.on_answer(answer, context);
    if (proceed(securing->second, context)) securings_.erase(securing);
    return;
  }
  // Other members are asked only to keep copies.
  if (context.sender().member != context.self().member) return;
  if (const auto call = disk_calls_.extract(context.tag())) {
    on_disk_answer(call.mapped(), answer, context);
  } else {
    end_transfer(context.tag(), answer, context);
  }
}

void Blobs::on_disk_answer(const DiskCall& call, const Payload& answer, Context& context) {
  if (!call.wanted.empty()) {
    if (answer.is<msg::BlobHere>()) {
      settle(call.wanted, answer, context);
    } else if (call.search_failure) {
      settle(call.wanted, *call.search_failure, context);
    } else {
      queued_.push_back(call.wanted);
      start_transfers(context);
    }
    return;
  }
  if (const auto adopted = answer.as<msg::BlobHere>()) {
    if (Pins* pins = pins_of(call.waiter.asker.address, context)) pins->adopted = adopted->hash;
  }
  const auto* read = std::get_if<msg::BlobRead>(&call.waiter.then);
  if (read != nullptr && answer.is<msg::BlobBusy>()) {
    // The file has changed since it was found, and is being checked again.
    want(read->hash, read->holders, call.waiter, context);
  } else if (auto chunk = answer.as<msg::BlobChunk>()) {
    context.answer(call.waiter.asker,
                   msg::BlobBytes{.size = chunk->size, .bytes = std::move(chunk->bytes)});
  } else {
    context.answer(call.waiter.asker, answer);
  }
}

bool Blobs::admit(Context& context) {
  if (waiters_ + disk_calls_.size() + securings_.size() < settings_.max_requests) return true;
  context.reply(unavailable("{} is at its limit of {} open blob requests; try again in a moment",
                            name_of(view_, context.self().member), settings_.max_requests));
  return false;
}

void Blobs::call_disk(DiskCall call, const Payload& question, Context& context) {
  const std::uint64_t tag = serials_.next(context);
  disk_calls_.emplace(tag, std::move(call));
  context.watch(local(Role::blob_disk));
  context.send(local(Role::blob_disk), question, tag);
}

void Blobs::want(const std::string& hash, const std::vector<MemberId>& holders, Waiter waiter,
                 Context& context) {
  const auto [place, is_new] = wants_.try_emplace(hash);
  Want& wanted = place->second;
  for (const MemberId holder : holders) {
    if (wanted.holders.size() < settings_.max_holders) wanted.holders.push_back(holder);
  }
  wanted.waiters.push_back(std::move(waiter));
  ++waiters_;
  if (is_new) call_disk({.wanted = hash}, msg::BlobFind{.hash = hash}, context);
}

void Blobs::start_transfers(Context& context) {
  if (view_.members.empty()) return;
  while (!queued_.empty() && transfers_.size() < settings_.max_transfers) {
    const Address transfer = local(Role::transfer, serials_.next(context));
    const std::string& hash = transfers_[transfer.key] = std::move(queued_.front());
    queued_.pop_front();
    const Want& wanted = wants_.at(hash);
    const bool kept = std::all_of(wanted.waiters.begin(), wanted.waiters.end(), [](auto& waiter) {
      const auto* keep = std::get_if<msg::BlobKeep>(&waiter.then);
      return keep != nullptr && !keep->uploaded;
    });
    context.spawn(transfer,
                  msg::TransferStart{.hash = hash, .holders = wanted.holders, .kept = kept});
    context.send(transfer, view_payload_);
  }
}

void Blobs::end_transfer(std::uint64_t key, const Payload& outcome, Context& context) {
  const auto transfer = transfers_.extract(key);
  if (!transfer) return;
  const std::string& hash = transfer.mapped();
  if (outcome.is<msg::BlobHere>()) {
    settle(hash, outcome, context);
  } else {
    // A client may have uploaded the blob during the search.
    call_disk({.wanted = hash, .search_failure = outcome}, msg::BlobFind{.hash = hash}, context);
  }
  start_transfers(context);
}

/// `outcome` is BlobHere or Failure.
void Blobs::settle(const std::string& hash, const Payload& outcome, Context& context) {
  const Want wanted = std::move(wants_.extract(hash).mapped());
  waiters_ -= wanted.waiters.size();
  const bool here = outcome.is<msg::BlobHere>();
  for (const Waiter& waiter : wanted.waiters) {
    const auto* read = std::get_if<msg::BlobRead>(&waiter.then);
    const auto* spread = std::get_if<msg::BlobSecure>(&waiter.then);
    const auto* keep = std::get_if<msg::BlobKeep>(&waiter.then);
    if (here && (spread != nullptr || keep != nullptr)) {
      const bool uploaded =
          keep != nullptr ? keep->uploaded : spread->spread == msg::Copies::majority;
      context.send(local(Role::blob_disk), msg::BlobExpect{.hash = hash, .uploaded = uploaded});
    }
    if (here && read != nullptr) {
      call_disk({.waiter = waiter},
                msg::BlobPull{.hash = hash, .offset = read->offset, .length = read->length},
                context);
    } else if (here && spread != nullptr) {
      secure(waiter.asker, *spread, context);
    } else if (keep == nullptr || waiter.asker.tag != 0) {
      context.answer(waiter.asker, outcome);
    }
  }
}

void Blobs::secure(const Asker& asker, const msg::BlobSecure& request, Context& context) {
  const std::uint64_t tag = serials_.next(context);
  Securing securing{asker, Spreading(request, tag)};
  if (proceed(securing, context)) return;
  securings_.emplace(tag, std::move(securing));
  if (!std::exchange(beating_, true)) context.after(SpreadingSettings{}.beat, msg::Tick{});
}

/// Says whether it is over.
bool Blobs::proceed(Securing& securing, Context& context) {
  const auto outcome = securing.spreading.proceed(view_, context);
  if (outcome) context.answer(securing.asker, *outcome);
  return outcome.has_value();
}

void Blobs::proceed_all(Context& context) {
  for (auto place = securings_.begin(); place != securings_.end();) {
    place = proceed(place->second, context) ? securings_.erase(place) : std::next(place);
  }
}

}  // namespace mesh
