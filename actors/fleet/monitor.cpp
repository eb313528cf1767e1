// When the host is sampled, when its load is reported, and the marker of a larger fleet.
#include "fleet/monitor.hpp"

#include <unistd.h>

#include <algorithm>
#include <ctime>

#include "base/files.hpp"
#include "base/log.hpp"
#include "base/units.hpp"
#include "fleet/load_settings.hpp"

namespace mesh {
namespace {

constexpr std::uint64_t sample_timer = 1;
constexpr std::uint64_t report_again_timer = 2;

Duration thread_cpu_time() {
  timespec spent{};
  ::clock_gettime(CLOCK_THREAD_CPUTIME_ID, &spent);
  return spent.tv_sec * 1s + spent.tv_nsec * 1ns;
}

/// Over the cards whose use is known; unknown if there is none.
double mean_use(const std::vector<msg::GpuLoad>& cards) {
  double sum = 0;
  int known = 0;
  for (const msg::GpuLoad& card : cards) {
    if (card.use < 0) continue;
    sum += card.use;
    ++known;
  }
  return known == 0 ? -1 : sum / known;
}

}  // namespace

Monitor::Monitor(StateFolder folder, msg::WhenBusy when_busy, std::string root,
                 SampleCards sample_cards)
    : folder_(std::move(folder)),
      when_busy_(when_busy),
      gauges_(std::move(root)),
      meter_(::getpid(), when_busy == msg::WhenBusy::ignore
                             ? CpuMeter::Walk{}
                             : CpuMeter::Walk{[this] { return walk_if_due(); }}),
      sample_cards_(std::move(sample_cards)) {}

void Monitor::receive(const Envelope& mail, Context& context) {
  dispatch<msg::Tick, msg::RoundTrips, msg::FleetView, msg::CardFailed, msg::Start>(
      mail.payload, [&](const auto& message) { on(message, context); });
}

void Monitor::on(const msg::Start& /*start*/, Context& context) {
  marked_ = ::access(folder_.peers().c_str(), F_OK) == 0;
  context.send(local(Role::roster), msg::WatchFleet{});
  sample(context);
  sample_cards(context.now());
}

void Monitor::on(const msg::Tick& tick, Context& context) {
  if (tick.serial == report_again_timer) {
    report(context);
    return;
  }
  const bool was_busy = meter_.busy();
  sample(context);
  const bool flipped = meter_.busy() != was_busy;
  if (flipped)
    log::info("this host is {}", was_busy ? "quiet again" : "busy with its owner's work");
  const bool cards_changed = sample_cards(context.now());
  if (flipped || cards_changed || context.now() >= next_report_) report(context);
}

void Monitor::on(const msg::CardFailed& failed, Context& context) {
  if (failed.device >= cards_.size()) return;
  const auto pause = health_.fail(failed.device, failed.why, context.now());
  if (!pause) return;
  log::warning("GPU {} is set aside for {}: {}", failed.device, format_duration(*pause),
               failed.why);
  health_.mark(cards_);
  report(context);
}

void Monitor::on(const msg::FleetView& fleet, Context& context) {
  if (fleet.leader != leader_ || fleet.term != term_) {
    leader_ = fleet.leader;
    term_ = fleet.term;
    report(context);
    if (leader_ != MemberId::none) {
      context.after(load_settings.report_again, msg::Tick{.serial = report_again_timer});
    }
  }
  if (!marked_ && fleet.members.size() > 1) mark_folder();
}

/// A trip can be slowed by a busy CPU at either end, and never sped up. So it is believed at once
/// when it falls, and only by degrees when it rises.
void Monitor::on(const msg::RoundTrips& trips, Context& /*context*/) {
  const auto before = std::exchange(round_trips_us_, {});
  for (const msg::RoundTrip& trip : trips.peers) {
    const auto known = before.find(trip.peer());
    const bool rises = known != before.end() && trip.us() > known->second;
    round_trips_us_[trip.peer()] = rises ? (3 * known->second + trip.us()) / 4 : trip.us();
  }
}

void Monitor::sample(Context& context) {
  sampled_at_ = context.now();
  meter_.sample(sampled_at_, gauges_.cpu_times().value_or(CpuTimes{}));
  context.after(load_settings.sample_every, msg::Tick{.serial = sample_timer});
}

bool Monitor::sample_cards(Instant now) {
  if (!sample_cards_) return false;
  for (const std::uint32_t device : health_.recover(now))
    log::info("GPU {} is tried again", device);
  const std::vector<msg::GpuLoad> before = std::exchange(cards_, sample_cards_());
  health_.mark(cards_);
  for (std::size_t device = 0; device < cards_.size(); ++device) {
    if (cards_[device].foreign == (device < before.size() && before[device].foreign)) continue;
    log::info("someone outside mesh {} computing on GPU {}",
              cards_[device].foreign ? "is" : "has stopped", device);
  }
  return lend_differently(before, cards_);
}

std::optional<Processes> Monitor::walk_if_due() {
  if (sampled_at_ < next_walk_) return std::nullopt;
  const Duration began = thread_cpu_time();
  auto processes = gauges_.processes();
  const Duration pause = (thread_cpu_time() - began) * load_settings.walk_pause_factor;
  next_walk_ = sampled_at_ + std::min(pause, load_settings.max_walk_pause);
  return processes;
}

void Monitor::report(Context& context) {
  // Reports go with samples, and one that is a little early must not put a report off.
  next_report_ = context.now() + load_settings.report_every - load_settings.sample_every / 2;
  if (leader_ == MemberId::none) return;
  msg::Load load{.member = context.self().member,
                 .cpu_use = meter_.use().value_or(-1),
                 .cpu_foreign = meter_.foreign().value_or(-1),
                 .cpu_pressure = gauges_.pressure("cpu").value_or(-1),
                 .mem_pressure = gauges_.pressure("memory").value_or(-1),
                 .mem_free_bytes = gauges_.free_memory().value_or(-1),
                 .disk_free_bytes = free_disk(folder_.root).value_or(-1),
                 .busy = meter_.busy(),
                 .when_busy = when_busy_};
  load.gpus = cards_;
  load.gpu_share = mean_use(cards_);
  for (const auto& [peer, us] : round_trips_us_) load.round_trips.emplace_back(peer, us);
  context.send(remote(leader_, Role::survey), load);
  context.send(local(Role::link), msg::RoundTripsQuery{});
}

void Monitor::mark_folder() {
  const auto written =
      replace_file(folder_.peers(), as_bytes("This member's fleet has other members.\n"));
  marked_ = static_cast<bool>(written);
  if (!written) log::warning("{}", written.error().message);
}

}  // namespace mesh
