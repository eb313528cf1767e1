// Reminds assemblers of their images, and counts down each finished job's time.
#include "jobs/archivist.hpp"

#include <algorithm>

#include "blobs/alarm_tick.hpp"
#include "jobs/job.hpp"
#include "schema/consensus.hpp"

namespace mesh {
namespace {

Duration left_by_wall_clock(const msg::JobChore& chore, const Context& context) {
  const std::uint64_t spent_ms = context.wall_ms() - std::min(context.wall_ms(), chore.ended_ms);
  return from_ms(chore.forget_after_ms - std::min(chore.forget_after_ms, spent_ms));
}

}  // namespace

void Archivist::receive(const Envelope& mail, Context& context) {
  dispatch<msg::JobChore, msg::Tick, msg::FleetView, msg::JobChores, msg::Start>(
      mail.payload, [&](const auto& message) { on(message, context); });
  set_alarm(context);
}

void Archivist::on(const msg::Start& /*start*/, Context& context) {
  context.send(local(Role::roster), msg::WatchFleet{});
  context.send(local(Role::replica), msg::WatchChores{});
  expire_from_ = context.now();
}

void Archivist::on(const msg::FleetView& fleet, Context& /*context*/) {
  alive_.clear();
  for (const msg::MemberView& member : fleet.members) {
    if (member.presence == msg::Presence::alive) alive_.insert(member.record.front().id);
  }
}

void Archivist::on(const msg::JobChores& all, Context& context) {
  for (const msg::JobChore& chore : all.jobs) on(chore, context);
  if (all.more) page_at_ = context.now() + settings_.between_pages;
  paged_to_ = all.last;
}

void Archivist::on(const msg::JobChore& chore, Context& context) {
  age(chore, context);
  if (!has_image_chore(chore)) {
    images_.erase(chore.job);
    return;
  }
  if (images_.empty()) beat_at_ = context.now() + settings_.beat;
  if (std::exchange(images_[chore.job], chore) != chore) remind(chore, context);
}

void Archivist::remind(const msg::JobChore& chore, Context& context) const {
  if (alive_.contains(chore.origin)) {
    context.send(remote(chore.origin, Role::assembler),
                 msg::Assemble{.job = chore.job, .write = true});
  } else if (chore.folds && !alive_.empty()) {
    context.send(local(Role::assembler), msg::Assemble{.job = chore.job});
  }
}

void Archivist::age(const msg::JobChore& chore, const Context& context) {
  if (const auto known = aging_.find(chore.job); known != aging_.end()) {
    if (ages_alike(known->second.chore, chore)) return;
    by_time_.erase({known->second.due, chore.job});
    aging_.erase(known);
  }
  if (chore.forget_after_ms == 0) return;
  const Instant surely_due = context.now() + from_ms(chore.forget_after_ms);
  // An instant counts from the boot, so neither an election nor a restart begins this wait anew.
  const Instant not_before{settings_.least_uptime};
  const Instant due =
      std::clamp(not_before, context.now() + left_by_wall_clock(chore, context), surely_due);
  aging_[chore.job] = {chore, due, surely_due};
  by_time_.emplace(due, chore.job);
}

void Archivist::on(const msg::Tick& tick, Context& context) {
  const Instant now = context.now();
  if (alarm_ && tick == tick_for(*alarm_)) alarm_.reset();
  if (expire_from_ <= now) expire(context);
  if (page_at_ && *page_at_ <= now) {
    page_at_.reset();
    context.send(local(Role::replica), msg::DormantChoresQuery{.after = paged_to_});
  }
  if (beat_at_ > now) return;
  beat_at_ = now + settings_.beat;
  for (const auto& [job, chore] : images_) remind(chore, context);
}

void Archivist::expire(Context& context) {
  msg::ExpireJobs command;
  while (!by_time_.empty() && by_time_.begin()->first <= context.now() &&
         command.jobs.size() < settings_.jobs_per_command) {
    Aging& old = aging_.at(by_time_.extract(by_time_.begin()).value().second);
    // The wall clock may have been put right since.
    const Duration left =
        std::min(left_by_wall_clock(old.chore, context), old.surely_due - context.now());
    if (left <= Duration{}) command.jobs.push_back(old.chore);
    old.due = context.now() + (left > Duration{} ? left : settings_.repeat);
    by_time_.emplace(old.due, old.chore.job);
  }
  if (command.jobs.empty()) return;
  expire_from_ = context.now() + settings_.between_commands;
  context.send(local(Role::replica),
               msg::Propose{.kind = kind_of<msg::ExpireJobs>, .body = encode(command).copy()});
}

void Archivist::set_alarm(Context& context) {
  if (images_.empty() && by_time_.empty() && !page_at_) return;
  // A timer's own clock stands still while the host is suspended, so a long one would be late.
  Instant next = context.now() + 1h;
  if (!by_time_.empty()) next = std::min(next, std::max(by_time_.begin()->first, expire_from_));
  if (!images_.empty()) next = std::min(next, beat_at_);
  if (page_at_) next = std::min(next, *page_at_);
  if (alarm_ && *alarm_ <= next) return;
  alarm_ = next;
  context.after(next - context.now(), tick_for(next));
}

}  // namespace mesh
