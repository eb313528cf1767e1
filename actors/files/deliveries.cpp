// Passes chunks on in order, asks again for those that are lost, and gives up on silent origins.
#include "files/deliveries.hpp"

#include <algorithm>
#include <bit>

#include "files/settings.hpp"
#include "fleet/view.hpp"

namespace mesh {

Error origin_out_of_reach(const msg::FleetView& view, MemberId origin) {
  if (find_member(view, origin) == nullptr) {
    return unavailable(
        "the items' inputs are on member {}, which is not in `mesh members`; if it was removed, "
        "cancel the job and submit it again",
        raw(origin));
  }
  return unavailable("the items' inputs are on {}, which {}; they run when it is back",
                     name_of(view, origin), is_lost(view, origin) ? "is lost" : "does not answer");
}

void Deliveries::begin(std::uint64_t serial, const Asker& worker, JobId job, MemberId origin,
                       std::uint64_t position) {
  drop(worker.address);
  open_[serial] = {.worker = worker, .job = job, .origin = origin, .position = position};
}

void Deliveries::drop(const Address& worker) {
  std::erase_if(open_, [&](const auto& one) { return one.second.worker.address == worker; });
}

Deliveries::Delivery* Deliveries::answered(const Context& context) {
  const auto found = open_.find(context.tag());
  if (found == open_.end() || found->second.origin != context.sender().member) return nullptr;
  return &found->second;
}

void Deliveries::on_chunk(const Payload& payload, Context& context) {
  Delivery* delivery = answered(context);
  const auto chunk = delivery != nullptr ? payload.as<msg::ParcelChunk>() : std::nullopt;
  if (!chunk || chunk->offset != delivery->received || delivery->asked <= delivery->received)
    return;
  if (chunk->offset == 0) {
    delivery->size = chunk->size;
    delivery->version = chunk->version;
  }
  const std::uint64_t due = std::min(file_settings.chunk_bytes, delivery->size - chunk->offset);
  if (chunk->version != delivery->version || chunk->size != delivery->size ||
      chunk->bytes.size() != due) {
    fail(context.tag(), failure("its input changed while it was being sent"), context);
    return;
  }
  delivery->received += due;
  delivery->stalled_beats = delivery->silent_beats = 0;
  ++delivery->untaken_chunks;
  context.answer(delivery->worker, payload);
  if (delivery->received == delivery->size) open_.erase(context.tag());
}

void Deliveries::on_refusal(const Error& refusal, const msg::FleetView& view, Context& context) {
  if (answered(context) == nullptr) return;
  const std::string origin = name_of(view, context.sender().member);
  fail(context.tag(),
       refusal.fault == Fault::unavailable
           ? unavailable("{} cannot send the items' inputs: {}", origin, refusal.message)
           : failure("{} cannot send its input: {}", origin, refusal.message),
       context);
}

void Deliveries::on_pong(const Context& context) {
  if (Delivery* delivery = answered(context)) delivery->silent_beats = 0;
}

void Deliveries::on_taken(const Context& context) {
  for (auto& [serial, delivery] : open_) {
    if (delivery.worker == context.asker() && delivery.untaken_chunks > 0) {
      --delivery.untaken_chunks;
    }
  }
}

void Deliveries::beat(const msg::FleetView& view, Context& context) {
  std::map<MemberId, Error> given_up;
  for (auto& [serial, delivery] : open_) {
    // It waits for its turn or for its worker, and not for the origin.
    if (delivery.asked <= delivery.received) continue;
    if (++delivery.silent_beats > file_settings.silent_beats) {
      given_up[delivery.origin] = origin_out_of_reach(view, delivery.origin);
    } else if (++delivery.stalled_beats > file_settings.stall_beats) {
      given_up[delivery.origin] =
          unavailable("{} does not get to read the items' inputs; see to its disk",
                      name_of(view, delivery.origin));
    } else if (delivery.stalled_beats >= file_settings.repeat_beats) {
      context.send(remote(delivery.origin, Role::courier), msg::CourierPing{}, serial);
      if (std::has_single_bit(delivery.stalled_beats)) delivery.asked = delivery.received;
    }
  }
  std::erase_if(open_, [&](const auto& one) {
    const auto reason = given_up.find(one.second.origin);
    if (reason != given_up.end()) context.answer(one.second.worker, reason->second);
    return reason != given_up.end();
  });
}

void Deliveries::proceed(const msg::FleetView& view, Context& context) {
  std::map<MemberId, std::size_t> turns;
  for (auto place = open_.begin(); place != open_.end();) {
    auto& [serial, delivery] = *place++;
    if (is_lost(view, delivery.origin)) {
      fail(serial, origin_out_of_reach(view, delivery.origin), context);
    } else if (++turns[delivery.origin] <= file_settings.pulls_per_origin) {
      pull(serial, delivery, context);
    }
  }
}

void Deliveries::pull(std::uint64_t serial, Delivery& delivery, Context& context) {
  const std::uint64_t room = file_settings.window - delivery.untaken_chunks;
  // Until its size is known, there is only the first chunk to ask for.
  const std::uint64_t end = std::min(std::max<std::uint64_t>(delivery.size, 1),
                                     delivery.received + room * file_settings.chunk_bytes);
  for (; delivery.asked < end; delivery.asked += file_settings.chunk_bytes) {
    context.send(remote(delivery.origin, Role::courier),
                 msg::ParcelPull{
                     .job = delivery.job, .position = delivery.position, .offset = delivery.asked},
                 serial);
  }
}

void Deliveries::fail(std::uint64_t serial, const Error& error, Context& context) {
  context.answer(open_.extract(serial).mapped().worker, error);
}

}  // namespace mesh
