// How a gang's actor passes the follower's input to rank 0, and signals to every rank.
#include <algorithm>
#include <utility>

#include "base/error.hpp"
#include "base/units.hpp"
#include "gangs/gang_streams.hpp"
#include "gangs/stream_settings.hpp"

namespace mesh {
namespace {

/// A request for input is answered within two of these, before its desk asks again.
constexpr Duration repeat_period = stream_settings.resend / 2;

}  // namespace

void GangStreams::on(msg::FeedGang feed, Context& context) {
  if (!has_input_ || follower_ == 0 || feed.follower != follower_) {
    context.reply(failure("job {} takes input only from the `mesh run` that began it", raw(job_)));
    return;
  }
  if (feed.bytes.size() > stream_settings.input_bytes) {
    context.reply(bad_input("input comes in pieces of at most {} bytes; send smaller ones",
                            stream_settings.input_bytes));
    return;
  }
  if (feeder_) answer_feeder({.launch = feeder_->launch}, context);
  feeder_ = {context.asker(), next_tag(context), feed.launch, context.now()};
  set_repeat(context);
  if (feed.launch < launch_) {
    answer_feeder({.launch = feed.launch, .closed = true}, context);
  } else if (feed.launch == launch_ && !places_.empty()) {
    context.send(places_.front().seat,
                 msg::RankFeed{.launch = feed.launch,
                               .offset = feed.offset,
                               .bytes = std::move(feed.bytes),
                               .ends = feed.ends},
                 feeder_->tag);
  }
}

void GangStreams::on(const msg::GangFed& fed, Context& context) {
  if (places_.empty() || context.sender() != places_.front().seat) return;
  if (fed.closed && fed.launch == launch_) closed_launch_ = launch_;
  if (feeder_ && feeder_->tag == context.tag()) answer_feeder(fed, context);
}

void GangStreams::answer_feeder(const msg::GangFed& fed, Context& context) {
  if (const auto feeder = std::exchange(feeder_, std::nullopt)) context.answer(feeder->asker, fed);
}

void GangStreams::on(const msg::RankSignalled& signalled, Context& context) {
  if (signalled.rank >= places_.size()) return;
  Place& place = places_[signalled.rank];
  if (context.sender() == place.seat) place.signalled = std::max(place.signalled, signalled.serial);
}

void GangStreams::repeat(Context& context) {
  if (feeder_ && context.now() >= feeder_->since + repeat_period) {
    answer_feeder({.launch = feeder_->launch}, context);
  }
  if (feeder_) set_repeat(context);
  if (!known_ || !running_ || places_.empty()) return;
  if (has_input_ && abandoned_ && closed_launch_ != launch_) {
    // Rank 0 cannot tell this from the true end of its input, and its user may yet come back.
    if (silence_ >= stream_settings.patience && std::exchange(cut_launch_, launch_) != launch_) {
      say(fmt::format("rank 0 gets no more input, since its `mesh run` was silent for {}",
                      format_duration(stream_settings.patience)),
          context);
    }
    context.send(places_.front().seat, msg::RankFeed{.launch = launch_, .lost = true});
    set_repeat(context);
  }
  if (signals_.empty()) return;
  for (const Place& place : places_) {
    const msg::GangSignal& last = signals_.back();
    const bool meant = place.incarnation != 0 && place.incarnation <= last.last_incarnation();
    if (!meant || place.signalled >= last.serial()) continue;
    context.send(place.seat,
                 msg::RankSignals{.incarnation = place.incarnation, .signals = signals_});
    set_repeat(context);
  }
}

void GangStreams::set_repeat(Context& context) {
  if (!std::exchange(repeat_set_, true)) {
    context.after(repeat_period, msg::Tick{.serial = repeat_tick});
  }
}

}  // namespace mesh
