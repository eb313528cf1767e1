// Decides between a hand-over and a put-back.
#include "services/migration.hpp"

#include <algorithm>

#include "base/units.hpp"
#include "services/settings.hpp"

namespace mesh {
namespace {

const msg::InstanceReport* report_on(InstanceId instance, const msg::Checkin& checkin) {
  const auto& all = checkin.instances;
  const auto found =
      std::find_if(all.begin(), all.end(), [&](auto& one) { return one.instance == instance; });
  return found == all.end() ? nullptr : &*found;
}

}  // namespace

void Migration::receive(const Envelope& mail, Context& context) {
  dispatch<msg::Checkin, msg::Tick, msg::Exited, msg::MigrationStart>(
      mail.payload, [&](auto&& message) { on(std::forward<decltype(message)>(message), context); });
  if (!ending_) {
    alarm_.set(progress_at_ + patience(), context);
    return;
  }
  context.send(local(Role::scheduler), *ending_);
  context.exit();
}

void Migration::on(msg::MigrationStart start, Context& context) {
  start_ = std::move(start);
  progress_at_ = context.now();
  // One that is not alive has no actor, so its end is heard of at once.
  context.watch(local(Role::member, start_.target_actor));
  context.watch(local(Role::member, start_.source_actor));
}

void Migration::on(const msg::Exited& exited, Context& context) {
  if (exited.key == start_.target_actor) {
    put_back("the target was lost");
  } else {
    lose_source("the source was lost", context.now());
  }
}

void Migration::on(const msg::Checkin& checkin, Context& context) {
  if (context.sender().member == move().source) hear_source(checkin, context.now());
  if (context.sender().member == move().target) hear_target(checkin, context.now());
}

void Migration::on(const msg::Tick& tick, Context& context) {
  alarm_.rang(tick);
  if (context.now() < progress_at_ + patience()) return;
  put_back(fmt::format("the move made no progress for {}", format_duration(patience())));
}

void Migration::hear_source(const msg::Checkin& checkin, Instant now) {
  if (checkin.session > move().source_session) lose_source("the source started again", now);
  for (const msg::MovePart& part : move().parts) {
    const msg::InstanceReport* report = report_on(part.from, checkin);
    killed_ |= report != nullptr && report->killed;
    if (report != nullptr && report->phase == msg::Phase::ended) {
      lose_source("it ended on the source: " + report->why, now);
    }
  }
}

void Migration::hear_target(const msg::Checkin& checkin, Instant now) {
  const std::uint64_t session = move().parts.front().instance.front().session;
  if (checkin.session < session) return;
  if (checkin.session > session || checkin.leaving) {
    put_back(checkin.leaving ? "the target is stopping" : "the target started again");
    return;
  }
  bool ready = true;
  for (const msg::MovePart& part : move().parts) {
    const msg::InstanceReport* report = report_on(part.instance.front().id, checkin);
    ready = ready && report != nullptr && report->phase == msg::Phase::ready;
    if (report == nullptr || report->phase != msg::Phase::ended) continue;
    put_back("it failed on the target: " + report->why, report->trouble, part.service);
  }
  for (const msg::TransferReport& report : checkin.transfers) {
    if (report.move != move().id) continue;
    if (!report.failure.empty()) put_back(report.failure);
    if (std::exchange(progress_, report.progress) != report.progress) progress_at_ = now;
    whole_ = report.whole;
  }
  if (ready && !ending_) {
    ending_ = {
        .move = move().id, .hand_over = true, .why = move().why + (killed_ ? was_killed : "")};
  }
  if (!source_trouble_.empty() && !whole_ &&
      now >= source_gone_at_ + service_settings.source_loss_wait) {
    put_back(source_trouble_);
  }
}

void Migration::lose_source(std::string why, Instant now) {
  if (!source_trouble_.empty()) return;
  source_trouble_ = std::move(why);
  source_gone_at_ = now;
}

void Migration::put_back(std::string why, msg::Trouble trouble, ServiceId troubled) {
  if (ending_) return;
  ending_ = {.move = move().id, .why = std::move(why), .trouble = trouble, .troubled = troubled};
}

/// A command may take all its grace period to stop.
Duration Migration::patience() const {
  Duration longest = service_settings.no_progress;
  for (const msg::MovePart& part : move().parts) {
    const msg::ServiceSpec& spec = spec_of(part.instance.front());
    if (is_native(spec)) continue;
    longest = std::max(longest, from_ms(work_of(spec).grace_ms) + service_settings.no_progress / 2);
  }
  return longest;
}

}  // namespace mesh
