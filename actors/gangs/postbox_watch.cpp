// A postbox's timers, and how it tells that its process may never go on.
#include <bit>

#include "base/units.hpp"
#include "gangs/postbox.hpp"
#include "gangs/replay_settings.hpp"

namespace mesh {
namespace {

/// A rank that is stalled for long repeats its receipts at every so many looks.
constexpr std::uint64_t slowest_repeat = 32;

}  // namespace

bool Postbox::on_timer(std::uint64_t serial, const RankParts& parts) {
  if (serial == tick_timer) {
    tick_set_ = false;
    if (life_) tick(parts);
  } else if (serial == watch_timer) {
    watch_set_ = false;
    if (is_serving()) watch(parts);
  } else if (serial == piece_timer) {
    if (life_) send_piece(parts);
  } else if (serial == leave_timer) {
    if (life_) life_->saving.has_left = life_->saving.leaving;
  } else {
    return false;
  }
  return true;
}

void Postbox::set_timers(const RankParts& parts) {
  const bool awaits = life_->record.awaits_answer() ||
                      (is_serving() && (life_->inbox.owes_receipts() || life_->sent.is_busy()));
  if (awaits && !std::exchange(tick_set_, true)) {
    parts.context.after(replay_settings.tick, msg::Tick{.serial = tick_timer});
  }
  if (is_serving() && !std::exchange(watch_set_, true)) {
    parts.context.after(replay_settings.watch, msg::Tick{.serial = watch_timer});
  }
}

void Postbox::tick(const RankParts& parts) {
  life_->record.tick(parts.seat, parts.context);
  if (!is_serving()) return;
  life_->inbox.send_owed_receipts(parts.seat, parts.context);
  life_->sent.tick(parts.seat, parts.context);
  count_debtors();
}

void Postbox::count_debtors() {
  Watching& watching = life_->watching;
  std::vector<std::uint32_t> debtors = life_->sent.debtors();
  if (debtors == watching.debtors) return;
  watching.kept_bytes = debtors.empty() ? 0 : life_->sent.kept().unsaved;
  watching.debtors = std::move(debtors);
}

/// Only a lane can wake a stalled rank. So if all are stalled, and both ends of each lane believe
/// the same of it, none will wake, however far apart in time they have said so.
void Postbox::watch(const RankParts& parts) {
  Watching& watching = life_->watching;
  life_->saving.paused = false;
  life_->record.probe(parts.seat, parts.context);
  count_debtors();
  const std::uint64_t silent = watching.silent++;
  watching.stall = silent == 0 ? msg::RankStall::none : stall();
  watching.balance = 0;
  if (silent == 0) return;
  if (const auto lane = awaited_lane()) life_->inbox.say_waiting(*lane, parts.seat, parts.context);
  if (watching.stall == msg::RankStall::none) return;
  watching.balance = life_->sent.balance(parts.seat) + life_->inbox.balance(parts.seat);
  if (std::has_single_bit(silent) || silent % slowest_repeat == 0) {
    life_->inbox.send_all_receipts(parts.seat, parts.context);
  }
}

msg::RankStall Postbox::stall() const {
  const Saving& saving = life_->saving;
  if (saving.at_rest || saving.stage != SaveStage::none || !is_safe() ||
      !life_->record.is_recalled() || !life_->sent.is_drained() || life_->lapse) {
    return msg::RankStall::none;
  }
  if (life_->stage == ProcessStage::succeeded) return msg::RankStall::finished;
  if (life_->send_waits) return msg::RankStall::sending;
  return life_->receiving ? msg::RankStall::receiving : msg::RankStall::none;
}

std::optional<RankLane> Postbox::awaited_lane() const {
  const std::optional<msg::RankReceive>& request = life_->receiving;
  if (!request) return std::nullopt;
  if (request->from >= 0) {
    return lane_with(static_cast<std::uint32_t>(request->from), request->collective);
  }
  const std::optional<std::uint32_t> forced = life_->record.forced();
  return forced ? std::optional{lane_with(*forced, false)} : std::nullopt;
}

std::string Postbox::waits_for(RankLane lane) {
  return fmt::format(
      "it waits {} rank {}",
      is_collective(lane) ? "in a barrier or an all-reduce for" : "for a message from",
      rank_of(lane));
}

std::string Postbox::why_stuck() const {
  if (!life_->send_waits) {
    const std::optional<RankLane> lane = awaited_lane();
    return fmt::format("{}, and every other rank waits too or has finished",
                       lane ? waits_for(*lane) : "it waits for a message from any rank");
  }
  const SentLog& sent = life_->sent;
  if (sent.kept().untaken >= sent.kept().taken) {
    return fmt::format(
        "it waits to send, with {} that rank {} and others have not received, and every other rank "
        "waits too or has finished; receive sooner, or raise --message-log",
        format_size(sent.kept().untaken), sent.heaviest(&KeptBytes::untaken));
  }
  return fmt::format(
      "its log of sent messages is full at {}, since rank {} has made no checkpoint; call "
      "mesh_safe_point more often, or raise --message-log",
      format_size(sent.kept().taken), sent.heaviest(&KeptBytes::taken));
}

}  // namespace mesh
