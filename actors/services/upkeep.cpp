// Commits what members report of their instances, and takes services from members that are lost.
#include <algorithm>

#include "base/units.hpp"
#include "services/pass.hpp"
#include "services/settings.hpp"

namespace mesh {

void Pass::tend_all() {
  for (const auto& [id, service] : chart_.table.services) {
    if (is_follower(service) || watch(service).deciding || lift_bans(service)) continue;
    if (is_rank(service)) {
      tend_lockstep(service);
    } else {
      tend(service);
    }
  }
}

void Pass::decide(const msg::ServiceRecord& service, Payload command) {
  watch(service).deciding = true;
  decided_.push_back({.command = std::move(command), .services = {service.id}});
}

void Pass::end_errand(const msg::ServiceRecord& service, std::string failure) {
  decide(service,
         msg::EndErrand{
             .service = service.id, .ticket = service.ticket, .failure = std::move(failure)});
}

void Pass::tend(const msg::ServiceRecord& service) {
  const msg::Instance* instance = instance_of(service);
  if (instance == nullptr) {
    if (service.wanted == msg::Wanted::running) place(service);
    return;
  }
  watch(service).obstacle.clear();
  const msg::InstanceReport* report = chart_.report(service);
  if (report != nullptr && commit_checkpoint(service, *report)) return;
  // A move has its migration, which ends it if either member fails.
  if (service.move != MoveId::none || tend_end(service)) return;
  if (report == nullptr || gives_up_view(service) || service.wanted != msg::Wanted::running) return;
  if (report->gap_us >= 0 && service.gap_us < 0) {
    decide(service, msg::NoteGap{.service = service.id,
                                 .instance = instance->id,
                                 .gap_us = static_cast<std::uint64_t>(report->gap_us)});
  } else if (!undo_move(service, *report)) {
    if (service.errand != msg::Errand::none) run_errand(service, *report);
    if (!watch(service).deciding) move_if_forced(service);
  }
}

bool Pass::tend_end(const msg::ServiceRecord& service) {
  const msg::Instance& instance = service.instance.front();
  const Station& home = station(instance.member);
  const msg::InstanceReport* report = chart_.report(service);
  if (home.lost() || home.silence >= service_settings.fence) {
    after_loss(service);
  } else if (report != nullptr && report->phase == msg::Phase::ended) {
    after_end(service, *report);
  } else if (home.checkin.session > instance.session) {
    const auto& clean = home.checkin.clean;
    after_end(service,
              {.why = "its member was ended without warning",
               .touched = std::find(clean.begin(), clean.end(), instance.session) == clean.end()});
  } else {
    return false;
  }
  return true;
}

/// A ban is timed from when this leader first saw it, since wall clocks jump.
bool Pass::lift_bans(const msg::ServiceRecord& service) {
  auto& seen = watch(service).bans_seen;
  if (service.bans.empty()) seen.clear();
  for (const msg::Ban& ban : service.bans) {
    if (ban.unsupported) continue;
    if (now_ < seen.try_emplace(ban.instance, now_).first->second + service_settings.ban) continue;
    decide(service, msg::LiftBan{.service = service.id, .instance = ban.instance});
    return true;
  }
  return false;
}

bool Pass::commit_checkpoint(const msg::ServiceRecord& service, const msg::InstanceReport& report) {
  if (report.stored.empty() || report.stored.front().instance != report.instance) return false;
  const msg::Checkpoint& stored = report.stored.front();
  const bool committed = !service.checkpoint.empty() &&
                         service.checkpoint.front().instance == stored.instance &&
                         service.checkpoint.front().serial >= stored.serial;
  // A final one is reported before it has spread, and must not yet replace one that has.
  const bool spreading = stored.final && report.phase != msg::Phase::ended;
  if (committed || spreading) return false;
  decide(service, msg::StoreCheckpoint{.service = service.id, .checkpoint = {stored}});
  return true;
}

/// A command starts only after its hand-over, so that is the first that shows whether it can.
bool Pass::undo_move(const msg::ServiceRecord& service, const msg::InstanceReport& report) {
  const msg::Instance& instance = service.instance.front();
  const bool asked_since = service.ticket > raw(instance.id);
  if (report.phase != msg::Phase::failing || instance.origin != msg::Origin::move || asked_since ||
      now_ >= watch(service).placed_at + service_settings.trial || is_banned_at_home(service) ||
      service.bans.size() >= service_settings.trials ||
      !same_content(spec_of(service), spec_of(instance))) {
    return false;
  }
  decide(service,
         msg::UndoMove{.service = service.id,
                       .instance = instance.id,
                       .why = fmt::format("on {}, {}", chart_.name(instance.member), report.why)});
  return true;
}

/// The instance's own member has said that it runs no more, so no permit is waited out.
void Pass::after_end(const msg::ServiceRecord& service, const msg::InstanceReport& report) {
  const msg::Instance& instance = service.instance.front();
  const Station& home = station(instance.member);
  Watch& own = watch(service);
  const bool had_view = report.touched || instance.origin == msg::Origin::folder ||
                        instance.origin == msg::Origin::move;
  const std::string why = fmt::format("on {}, {}", chart_.name(instance.member), report.why);
  if (report.trouble != msg::Trouble::none &&
      std::exchange(own.last_crashed, instance.id) != instance.id) {
    std::erase_if(own.crashes,
                  [&](Instant at) { return at + service_settings.crash_window < now_; });
    own.retry_at = now_ + backed_off(service_settings.first_restart_wait,
                                     static_cast<unsigned>(own.crashes.size()),
                                     service_settings.longest_restart_wait);
    own.crashes.push_back(now_);
  }
  const bool folder_stays = !is_native(spec_of(instance)) && had_view && !gives_up_view(service) &&
                            report.trouble != msg::Trouble::no_view;
  const bool checkpoint_gone = report.trouble == msg::Trouble::no_view && !had_view &&
                               !service.checkpoint.empty() &&
                               chart_.holders_of(service.checkpoint.front()).empty();
  if (checkpoint_gone) {
    decide(service, msg::ReleaseService{.service = service.id,
                                        .instance = instance.id,
                                        .trouble = msg::Trouble::no_view,
                                        .why = report.why});
  } else if (!folder_stays) {
    const bool again = report.trouble == msg::Trouble::crashed
                           ? own.crashes.size() < service_settings.crash_limit
                           : report.trouble == msg::Trouble::no_view && had_view;
    decide(service, msg::ReleaseService{.service = service.id,
                                        .instance = instance.id,
                                        .untouched = !had_view,
                                        .trouble = again ? msg::Trouble::none : report.trouble,
                                        .why = had_view ? why : report.why});
  } else if (report.trouble == msg::Trouble::failed && service.errand != msg::Errand::none &&
             same_content(spec_of(service), spec_of(instance))) {
    end_errand(service, why);
  } else if (now_ >= own.retry_at && !home.checkin.leaving) {
    resume(service);
  }
}

/// Its member may have come back with other cards.
void Pass::resume(const msg::ServiceRecord& service) {
  const msg::Instance& instance = service.instance.front();
  const Station& home = station(instance.member);
  const bool knows_host = home.ready() && home.record().incarnation == home.view.incarnation;
  const bool places = card_need_of(spec_of(service)).any();
  if (places && (!may_place_ || !knows_host)) return;
  auto cards = siting_.cards_for({&service}, instance.member);
  // One that is being undeployed only has its folder stored.
  if (!cards && service.wanted != msg::Wanted::running) cards = std::vector<ServiceCards>(1);
  if (!cards) {
    watch(service).obstacle = fmt::format("its folder is on {}, where {}",
                                          chart_.name(instance.member), cards.error().message);
    return;
  }
  decide(service, msg::ResumeService{.service = service.id,
                                     .instance = instance.id,
                                     .session = home.checkin.session,
                                     .gpus = cards->front()});
  decided_.back().places = places;
  may_place_ = may_place_ && !places;
}

bool Pass::waits_for_member(const msg::ServiceRecord& service) const {
  const msg::ServiceSpec& spec = spec_of(service);
  // A checkpoint that is not renewed may be months old, and the member back in a minute.
  const bool has_checkpoint = !service.checkpoint.empty() && spec.checkpoint_every_ms != 0;
  return spec.on_loss == msg::OnLoss::wait && !has_checkpoint &&
         station(member_of(service)).known() && !gives_up_view(service) &&
         service.ending != msg::EpochEnd::broken;
}

void Pass::after_loss(const msg::ServiceRecord& service) {
  const msg::Instance& instance = service.instance.front();
  const Station& home = station(instance.member);
  const std::string lost = home.known()
                               ? fmt::format("its member {} was lost", chart_.name(instance.member))
                               : "its member was removed";
  const bool may_return = home.lost() && home.lost_for < service_settings.loss_lasts;
  const bool waits = waits_for_member(service);
  watch(service).obstacle =
      waits ? lost + ", and it waits for that to return; `mesh deploy --fresh` gives its view up"
            : lost + "; it is given up there once its permit has run out";
  const bool was_to_move =
      service.errand == msg::Errand::move || service.errand == msg::Errand::reform;
  if (was_to_move && !is_rank(service)) {
    end_errand(service, lost);
  } else if (!waits && !may_return && now_ >= home.fenced_at) {
    decide(service,
           msg::ReleaseService{.service = service.id, .instance = instance.id, .why = lost});
    decided_.back().revokes = instance.member;
  }
}

}  // namespace mesh
