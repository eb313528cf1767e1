// Checks loads, forgets them, and passes them on to the dispatcher and the scheduler.
#include "fleet/survey.hpp"

#include <algorithm>

#include "fleet/card_health.hpp"
#include "fleet/load_settings.hpp"

namespace mesh {
namespace {

/// Longer than any connection that stays open, and short enough to add up.
constexpr std::uint64_t max_round_trip_us = 60'000'000;

/// Any member may report, also one that the fleet trusts with nothing else. What cannot be true
/// becomes unknown.
void make_sound(msg::Load& load) {
  for (double* share : {&load.cpu_use, &load.cpu_foreign, &load.cpu_pressure, &load.mem_pressure,
                        &load.gpu_share}) {
    const bool sound = *share >= 0 && *share <= 1;
    if (!sound) *share = -1;
  }
  load.mem_free_bytes = std::max<std::int64_t>(load.mem_free_bytes, -1);
  load.disk_free_bytes = std::max<std::int64_t>(load.disk_free_bytes, -1);
  if (load.when_busy > msg::WhenBusy::ignore) load.when_busy = msg::WhenBusy::finish;
  if (load.when_busy == msg::WhenBusy::ignore) load.busy = false;
  load.gpus.resize(std::min(load.gpus.size(), load_settings.max_cards));
  for (msg::GpuLoad& card : load.gpus) {
    const bool sound = card.use >= 0 && card.use <= 1;
    if (!sound) card.use = -1;
    card.mem_free_bytes = std::max<std::int64_t>(card.mem_free_bytes, -1);
    card.set_aside.resize(std::min(card.set_aside.size(), load_settings.max_card_reason_bytes));
  }
  std::vector<msg::RoundTrip> trips;
  for (const msg::RoundTrip& trip : load.round_trips) {
    if (trips.size() == load_settings.max_round_trips) break;
    if (trip.us() <= max_round_trip_us) trips.push_back(trip);
  }
  load.round_trips = std::move(trips);
}

}  // namespace

void Survey::receive(const Envelope& mail, Context& context) {
  dispatch<msg::Load, msg::Tick, msg::LoadsQuery>(
      mail.payload, [&](auto message) { on(std::move(message), context); });
}

void Survey::on(msg::Load load, Context& context) {
  load.member = context.sender().member;
  make_sound(load);
  Report& report = reports_[load.member];
  const bool flipped =
      load.busy != report.load.busy || lend_differently(load.gpus, report.load.gpus);
  changed_ = changed_ || load != report.load;
  report = {std::move(load), context.now() + load_settings.forget_after};
  publish(flipped, context);
  wake_by(report.expires, context);
}

void Survey::on(const msg::Tick& /*tick*/, Context& context) {
  if (timer_ && *timer_ <= context.now()) timer_.reset();
  bool flipped = false;
  std::optional<Instant> first_expiry;
  for (auto entry = reports_.begin(); entry != reports_.end();) {
    const Report& report = entry->second;
    if (report.expires > context.now()) {
      first_expiry = std::min(first_expiry.value_or(report.expires), report.expires);
      ++entry;
    } else {
      changed_ = true;
      flipped = flipped || report.load.busy;
      entry = reports_.erase(entry);
    }
  }
  publish(flipped, context);
  if (first_expiry) wake_by(*first_expiry, context);
}

void Survey::on(const msg::LoadsQuery& /*query*/, Context& context) const {
  context.reply(loads(context.now()));
}

void Survey::publish(bool urgent, Context& context) {
  if (!changed_) return;
  if (!urgent && context.now() < next_publication_) {
    wake_by(next_publication_, context);
    return;
  }
  changed_ = false;
  next_publication_ = context.now() + load_settings.publish_every;
  const Payload known = loads(context.now());
  context.send(local(Role::dispatcher), known);
  context.send(local(Role::scheduler), known);
}

void Survey::wake_by(Instant due, Context& context) {
  if (timer_ && *timer_ <= due) return;
  timer_ = due;
  context.after(due - context.now(), msg::Tick{});
}

msg::Loads Survey::loads(Instant now) const {
  msg::Loads known;
  for (const auto& [member, report] : reports_) {
    if (report.expires > now) known.members.push_back(report.load);
  }
  return known;
}

}  // namespace mesh
