// Reminds assemblers of their images, and counts down each finished job's time.
#include "jobs/archivist.hpp"

#include <algorithm>

#include "blobs/alarm_tick.hpp"
#include "schema/consensus.hpp"

namespace mesh {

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
}

void Archivist::on(const msg::JobChore& chore, Context& context) {
  age(chore, context);
  // A job from a client with a certificate has no origin, and that client writes the picture.
  if (!chore.folds && (!chore.writes || chore.origin == MemberId::none)) {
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
    if (known->second.chore == chore) return;
    by_time_.erase({known->second.due, chore.job});
    aging_.erase(known);
  }
  if (chore.forget_after_ms == 0) return;
  const Duration whole = from_ms(chore.forget_after_ms);
  const Duration spent = from_ms(context.wall_ms() - std::min(context.wall_ms(), chore.ended_ms));
  const Instant due =
      context.now() + std::max(whole - spent, std::min(whole, settings_.least_wait));
  aging_[chore.job] = {chore, due};
  by_time_.emplace(due, chore.job);
}

void Archivist::on(const msg::Tick& tick, Context& context) {
  const Instant now = context.now();
  if (alarm_ && tick == tick_for(*alarm_)) alarm_.reset();
  if (expire_from_ <= now) expire(context);
  if (beat_at_ > now) return;
  beat_at_ = now + settings_.beat;
  for (const auto& [job, chore] : images_) remind(chore, context);
}

void Archivist::expire(Context& context) {
  msg::ExpireJobs command;
  while (!by_time_.empty() && by_time_.begin()->first <= context.now() &&
         command.jobs.size() < settings_.jobs_per_command) {
    Aging& old = aging_.at(by_time_.extract(by_time_.begin()).value().second);
    old.due = context.now() + settings_.repeat;
    by_time_.emplace(old.due, old.chore.job);
    command.jobs.push_back(old.chore);
  }
  if (command.jobs.empty()) return;
  expire_from_ = context.now() + settings_.between_commands;
  context.send(local(Role::replica),
               msg::Propose{.kind = kind_of<msg::ExpireJobs>, .body = encode(command).copy()});
}

void Archivist::set_alarm(Context& context) {
  if (images_.empty() && by_time_.empty()) return;
  // A timer's own clock stands still while the host is suspended, so a long one would be late.
  Instant next = context.now() + 1h;
  if (!by_time_.empty()) next = std::min(next, std::max(by_time_.begin()->first, expire_from_));
  if (!images_.empty()) next = std::min(next, beat_at_);
  if (alarm_ && *alarm_ <= next) return;
  alarm_ = next;
  context.after(next - context.now(), tick_for(next));
}

}  // namespace mesh
