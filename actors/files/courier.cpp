// The courier's mail, and what it does for a worker before its start and after its end.
#include "files/courier.hpp"

#include <algorithm>

#include "files/settings.hpp"
#include "fleet/view.hpp"
#include "schema/blobs.hpp"

namespace mesh {

void Courier::receive(const Envelope& mail, Context& context) {
  const Payload& payload = mail.payload;
  // Timers come from this actor too, but with no tag.
  const bool about_parcels =
      mail.tag != 0 && (mail.from.role == Role::courier || mail.from.role == Role::parcel_disk);
  if (about_parcels) {
    from_courier(payload, context);
  } else if (mail.from.member != MemberId::none && mail.from.member != context.self().member) {
    return;
  } else if (const auto answer = payload.as<msg::Answer>()) {
    copies_.on_answer(*answer, context);
    counter_.on_answer(payload, context);
    shelf_.on_answer(*answer, serials_, context);
  } else if (mail.from.role == Role::blobs) {
    from_blobs(payload, context);
  } else {
    dispatch<msg::WantPart, msg::ParcelTaken, msg::WantParcel, msg::DropParcel, msg::PrepareFiles,
             msg::Exited, msg::Tick, msg::FleetView, msg::Start>(
        payload, [&](const auto& message) { this->on(message, context); });
  }
  deliveries_.proceed(view_, context);
  if (has_clocks() && !std::exchange(beating_, true)) {
    context.after(file_settings.beat, msg::Tick{});
  }
}

void Courier::on(const msg::Start& /*start*/, Context& context) {
  context.send(local(Role::roster), msg::WatchFleet{});
}

void Courier::on(const msg::FleetView& view, Context& /*context*/) {
  view_ = view;
}

void Courier::on(const msg::PrepareFiles& request, Context& context) {
  release(context.sender().key, context);
  context.watch(local(Role::worker, context.sender().key));
  Recipient& recipient = recipients_[context.sender().key];
  recipient = {
      .asker = context.asker(), .request = request, .files = {.own = serials_.next(context)}};
  if (request.origin != MemberId::none && request.origin != context.self().member) {
    if (is_lost(view_, request.origin)) {
      turn_away(recipient, origin_out_of_reach(view_, request.origin), context);
      return;
    }
    recipient.awaits_origin = true;
    context.send(remote(request.origin, Role::courier), msg::CourierPing{}, recipient.files.own);
  }
  if (!request.sent.empty() && !request.check_only) {
    recipient.files.shared = copies_.use(request, serials_, context);
    recipient.awaits_blob = true;
    context.send(local(Role::blobs), msg::BlobFetch{.hash = request.sent}, recipient.files.own);
  }
  answer_if_ready(recipient, context);
}

void Courier::on(const msg::WantParcel& want, Context& context) {
  const auto found = recipients_.find(context.sender().key);
  if (found == recipients_.end() || found->second.request.origin == MemberId::none) {
    context.reply(unavailable("no member is known to have the items' inputs"));
    return;
  }
  const msg::PrepareFiles& request = found->second.request;
  deliveries_.begin(serials_.next(context), context.asker(), request.job, request.origin,
                    want.position);
}

void Courier::on(const msg::ParcelTaken& /*taken*/, Context& context) {
  deliveries_.on_taken(context);
}

void Courier::on(const msg::DropParcel& /*drop*/, Context& context) {
  deliveries_.drop(context.sender());
}

void Courier::on(const msg::WantPart& want, Context& context) {
  shelf_.on_want(want, serials_, context);
}

void Courier::on(const msg::Exited& exited, Context& context) {
  release(exited.key, context);
}

void Courier::on(const msg::Tick& /*tick*/, Context& context) {
  beating_ = false;
  for (auto& [key, recipient] : recipients_) {
    if (!recipient.awaits_origin) continue;
    const MemberId origin = recipient.request.origin;
    if (++recipient.silent_beats > file_settings.silent_beats || is_lost(view_, origin)) {
      turn_away(recipient, origin_out_of_reach(view_, origin), context);
    } else {
      context.send(remote(origin, Role::courier), msg::CourierPing{}, recipient.files.own);
    }
  }
  deliveries_.beat(view_, context);
  copies_.beat(context);
  counter_.beat();
  shelf_.beat(serials_, context);
}

/// Or from its parcel disk. This member may be its own origin.
void Courier::from_courier(const Payload& payload, Context& context) {
  if (payload.is<msg::ParcelChunk>()) {
    deliveries_.on_chunk(payload, context);
  } else if (const auto pull = payload.as<msg::ParcelPull>()) {
    counter_.on_pull(*pull, serials_, context);
  } else if (const auto refusal = payload.as<msg::Failure>()) {
    deliveries_.on_refusal(*refusal, view_, context);
  } else if (payload.is<msg::CourierPing>()) {
    context.reply(msg::CourierPong{});
  } else if (payload.is<msg::CourierPong>()) {
    deliveries_.on_pong(context);
    Recipient* recipient = asked_for(context.tag());
    if (recipient != nullptr && recipient->request.origin == context.sender().member &&
        std::exchange(recipient->awaits_origin, false)) {
      answer_if_ready(*recipient, context);
    }
  }
}

void Courier::from_blobs(const Payload& answer, Context& context) {
  counter_.on_answer(answer, context);
  shelf_.on_blob(answer, context);
  Recipient* recipient = asked_for(context.tag());
  if (recipient == nullptr || !std::exchange(recipient->awaits_blob, false)) return;
  if (auto here = answer.as<msg::BlobHere>()) {
    recipient->files.archive = std::move(here->path);
    answer_if_ready(*recipient, context);
    return;
  }
  turn_away(*recipient,
            unavailable("cannot get the job's sent files: {}",
                        answer.as<msg::Failure>().value_or(msg::Failure{}).message),
            context);
}

Courier::Recipient* Courier::asked_for(std::uint64_t tag) {
  const auto found = std::find_if(recipients_.begin(), recipients_.end(),
                                  [&](const auto& one) { return one.second.files.own == tag; });
  return found == recipients_.end() ? nullptr : &found->second;
}

void Courier::answer_if_ready(const Recipient& recipient, Context& context) {
  if (recipient.awaits_origin || recipient.awaits_blob) return;
  context.answer(recipient.asker, recipient.files);
}

void Courier::turn_away(Recipient& recipient, const Error& error, Context& context) {
  recipient.awaits_origin = recipient.awaits_blob = false;
  context.answer(recipient.asker, error);
}

void Courier::release(std::uint64_t worker, Context& context) {
  const auto gone = recipients_.extract(worker);
  if (!gone) return;
  const Recipient& recipient = gone.mapped();
  deliveries_.drop(recipient.asker.address);
  if (recipient.request.check_only) return;
  context.send(local(Role::parcel_disk),
               msg::RemoveFiles{.folder = recipient.files.own, .user = recipient.request.user});
  if (recipient.files.shared != 0) copies_.release(recipient.files.shared, context);
}

bool Courier::has_clocks() const {
  return !deliveries_.empty() || !counter_.empty() || !shelf_.empty() || copies_.any_unused() ||
         std::any_of(recipients_.begin(), recipients_.end(),
                     [](const auto& one) { return one.second.awaits_origin; });
}

}  // namespace mesh
