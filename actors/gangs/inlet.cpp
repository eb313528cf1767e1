// Tells repeats from news by offsets and serials.
#include "gangs/inlet.hpp"

#include <algorithm>
#include <utility>

#include "gangs/stream_settings.hpp"
#include "schema/rank_process.hpp"

namespace mesh {

void Inlet::begin(const RankSeat& seat, Context& context) {
  launch_ = seat.launch;
  incarnation_ = seat.incarnation;
  living_ = true;
  given_ = taken_ = 0;
  closed_ = seat.rank != 0 || seat.spec.follower == 0 || !seat.spec.programs.empty();
  feed(seat, context);
}

void Inlet::end(const RankSeat& seat, Context& context) {
  living_ = false;
  closed_ = true;
  feed(seat, context);
}

bool Inlet::receive(const Envelope& mail, const RankSeat& seat, Context& context) {
  const bool from_gang = mail.from.role == Role::gang;
  if (const auto taken = mail.payload.as<msg::RankInputTaken>()) {
    taken_ = std::min(taken->total, given_);
    closed_ = closed_ || taken->closed;
  } else if (auto offer = mail.payload.as<msg::RankFeed>(); offer && from_gang) {
    offer_ = std::move(offer);
    offered_by_ = context.asker();
  } else if (const auto signals = mail.payload.as<msg::RankSignals>(); signals && from_gang) {
    on(*signals, seat, context);
  } else {
    return false;
  }
  feed(seat, context);
  return true;
}

void Inlet::on(const msg::RankSignals& signals, const RankSeat& seat, Context& context) {
  // They come again, by when that life has begun.
  if (signals.incarnation > incarnation_) return;
  for (const msg::GangSignal& one : signals.signals) {
    if (one.serial() <= signalled_) continue;
    signalled_ = one.serial();
    if (living_ && incarnation_ <= one.last_incarnation()) {
      context.send(seat.worker(), msg::RankSignal{.signal = one.signal()});
    }
  }
  context.reply(msg::RankSignalled{.rank = seat.rank, .serial = signalled_});
}

void Inlet::feed(const RankSeat& seat, Context& context) {
  if (!offer_ || offer_->launch > launch_) return;
  const bool current = offer_->launch == launch_;
  if (current && !closed_ && offer_->offset <= given_) {
    const ByteView offered = offer_->bytes;
    const ByteView fresh = offered.subspan(std::min(given_ - offer_->offset, offered.size()));
    if (!fresh.empty() && given_ - taken_ >= stream_settings.input_bytes) return;
    closed_ = offer_->ends || offer_->lost;
    given_ += fresh.size();
    if (!fresh.empty() || closed_) {
      context.send(seat.worker(), msg::RankInput{.bytes = to_bytes(fresh), .ends = closed_});
    }
  }
  context.answer(offered_by_, msg::GangFed{.launch = offer_->launch,
                                           .taken = current ? given_ : 0,
                                           .closed = closed_ || !current});
  offer_.reset();
}

}  // namespace mesh
