// The scheduler's side of the service book and the ledger, and its passes.
#include "services/scheduler.hpp"

#include <algorithm>

#include "base/log.hpp"
#include "schema/consensus.hpp"
#include "schema/policy_book.hpp"
#include "services/charges.hpp"
#include "services/settings.hpp"

namespace mesh {
namespace {

constexpr std::uint64_t pass_timer = 1;
constexpr std::uint64_t tick_timer = 2;

InstanceId instance_id(const msg::ServiceRecord* service) {
  return service == nullptr || service->instance.empty() ? InstanceId::none
                                                         : service->instance.front().id;
}

}  // namespace

void Scheduler::receive(const Envelope& mail, Context& context) {
  const Payload& payload = mail.payload;
  const bool is_answer =
      payload.is<msg::Done>() || payload.is<msg::NotLeader>() || payload.is<msg::Failure>();
  // The outcomes of many decisions come back to back, and are passed on together. Any other mail,
  // such as the pass that follows them, finds that done: grants and permits rely on it.
  const bool is_in_burst = deciding_.size() > 1 && (is_answer ? deciding_.contains(context.tag())
                                                              : payload.is<msg::ServiceNews>());
  if (!is_in_burst) tell_news(context);
  if (is_answer) {
    on_answer(payload.is<msg::Done>(), context);
  } else {
    dispatch<msg::Checkin, msg::Tick, msg::ServiceNews, msg::EndMove, msg::Exited, msg::Loads,
             msg::FleetView, msg::JobGrants, msg::BlobHere, msg::DescribeServices, msg::PolicyNews,
             msg::SchedulerStart>(
        payload, [&](auto&& message) { on(std::forward<decltype(message)>(message), context); });
  }
  if (!is_in_burst) tell_news(context);
  if (!knows_fleet_) return;
  if (!is_in_burst) send_orders(context);
  confirm_lead(context);
  set_timers(context);
}

void Scheduler::on(const msg::SchedulerStart& start, Context& context) {
  chart_.term = start.term;
  // Answers come in this order, so no service is placed before the policy is known.
  context.send(local(Role::replica), msg::WatchPolicy{});
  context.send(local(Role::replica), msg::WatchServices{.term = start.term});
}

void Scheduler::on(msg::PolicyNews news, Context& /*context*/) {
  if (news.policy.empty()) return;
  chart_.policy = std::move(news.policy.front());
  chart_.policy.source.clear();
  chart_.overdrawn.clear();
  // An answer that is on its way may rest on the policy before.
  if (reserve_tag_ != 0) reserve_tag_ = ++last_tag_;
  for (const auto& [member, one] : chart_.stations) stale_orders_.insert(member);
  pass_due_ = true;
}

void Scheduler::on(const msg::ServiceNews& news, Context& context) {
  if (news.term != chart_.term) return;
  if (!std::exchange(knows_services_, true)) {
    // Every permit of an earlier leader was asked for before now.
    started_ = context.now();
    for (auto& [member, one] : chart_.stations) one.fenced_at = started_ + service_settings.fence;
    context.send(local(Role::roster), msg::WatchFleet{});
  }
  mark_neighbours(news);
  for (const msg::ServiceRecord& service : news.services) {
    note_change(chart_.table.find(service.id), &service, context);
  }
  for (const std::uint64_t id : news.erased) {
    if (const auto* gone = chart_.table.find(ServiceId{id})) note_change(gone, nullptr, context);
    migrations_.erase(MoveId{id});
    endings_.erase(MoveId{id});
    context.stop(local(Role::migration, id));
  }
  chart_.table.take(news);
  mark_neighbours(news);
  const auto& services = chart_.table.services;
  const bool has_services = std::any_of(services.begin(), services.end(), [](const auto& entry) {
    return entry.second.wanted == msg::Wanted::running || !entry.second.instance.empty();
  });
  if (std::exchange(chart_.has_services, has_services) != has_services) {
    for (const auto& [member, one] : chart_.stations) stale_orders_.insert(member);
  }
  news_untold_ = pass_due_ = true;
}

void Scheduler::tell_news(Context& context) {
  if (!std::exchange(news_untold_, false)) return;
  reserve(false, context);
  if (knows_fleet_) send_orders(context);
}

void Scheduler::note_change(const msg::ServiceRecord* before, const msg::ServiceRecord* after,
                            Context& context) {
  const Instant now = context.now();
  if (before != nullptr && !before->checkpoint.empty() &&
      (after == nullptr || after->checkpoint.empty() ||
       after->checkpoint.front().hash != before->checkpoint.front().hash)) {
    drop_checkpoint(*before, context);
  }
  if (after == nullptr) {
    chart_.granted.erase(instance_id(before));
    chart_.watches.erase(before->id);
    return;
  }
  Watch& watch = chart_.watches[after->id];
  if (before != nullptr && !same_content(spec_of(*before), spec_of(*after))) {
    watch.measured.clear();
    watch.crashes.clear();
    watch.reforms_for_gain = 0;
    watch.retry_at = now;
  }
  if (before != nullptr && before->lost_state != after->lost_state && !after->lost_state.empty() &&
      !is_follower(*after)) {
    log::error("the service {}: {}", name_of(*after), after->lost_state);
  }
  if (instance_id(before) == instance_id(after)) {
    if (before != nullptr && before->move != MoveId::none && after->move == MoveId::none) {
      watch.retry_at = now + service_settings.retry_after_put_back;
      watch.gain_since.reset();
    }
    return;
  }
  chart_.granted.erase(instance_id(before));
  watch.placed_at = now;
  watch.gain_since.reset();
  if (watch.last_crashed != instance_id(before)) watch.retry_at = now;
  if (instance_id(before) != InstanceId::none) {
    station(member_of(*before)).settled_at = now + service_settings.settling;
  }
  for (const msg::Instance& instance : after->instance) {
    station(instance.member).settled_at = now + service_settings.settling;
    if (instance_id(before) == InstanceId::none) continue;
    auto& departed = station(member_of(*before)).departed;
    std::erase_if(departed, [&](const auto& where) { return where.service == after->id; });
    departed.push_back({.service = after->id, .member = instance.member, .instance = instance.id});
  }
}

/// Marks the members whose orders may depend on what the news names, as the table stands.
void Scheduler::mark_neighbours(const msg::ServiceNews& news) {
  const ServiceTable& table = chart_.table;
  std::set<ServiceId> changed;
  for (const auto& service : news.services) changed.insert(service.id);
  for (const std::uint64_t id : news.erased) changed.insert(ServiceId{id});
  for (const auto& channel : news.channels) changed.insert({channel.from, channel.to});
  std::set<ServiceId> affected = changed;
  for (const auto& [id, channel] : table.channels) {
    if (changed.contains(channel.from) || changed.contains(channel.to) ||
        changed.contains(ServiceId{raw(id)})) {
      affected.insert({channel.from, channel.to});
    }
  }
  for (const ServiceId id : affected) {
    const msg::ServiceRecord* service = table.find(id);
    if (service == nullptr || service->instance.empty()) continue;
    stale_orders_.insert(member_of(*service));
    if (service->move != MoveId::none) stale_orders_.insert(table.moves.at(service->move).target);
  }
  for (const MemberId member : stale_orders_) station(member);
}

void Scheduler::reserve(bool again, Context& context) {
  msg::Reserve now = chart_.reservations();
  const msg::ChargeSources sources = chart_.charge_sources();
  const bool moves_differ = std::exchange(sources_, sources) != sources;
  if (moves_differ) context.send(local(Role::dispatcher), sources);
  if (reserve_tag_ == 0 || moves_differ || now != reserved_) {
    reserved_ = std::move(now);
    reserve_tag_ = ++last_tag_;
  } else if (!again) {
    return;
  }
  context.send(local(Role::dispatcher), reserved_, reserve_tag_);
}

std::vector<const msg::Instance*> Scheduler::ungranted() const {
  std::vector<const msg::Instance*> all;
  for (const auto& [id, service] : chart_.table.services) {
    for (const msg::Instance& instance : service.instance) all.push_back(&instance);
  }
  for (const auto& [id, move] : chart_.table.moves) {
    for (const msg::MovePart& part : move.parts) all.push_back(&part.instance.front());
  }
  std::erase_if(all, [&](const auto* instance) { return chart_.is_granted(*instance); });
  return all;
}

void Scheduler::note_overdrawn(const msg::JobGrants& grants) {
  const std::vector<const msg::Instance*> charged = chart_.charged();
  chart_.overdrawn.clear();
  for (const std::uint32_t place : grants.overdrawn) {
    if (place < charged.size()) chart_.overdrawn.insert(charged[place]->id);
  }
  // A limit may have been lowered since an instance was placed.
  const ServiceQuotas quotas(chart_);
  for (const auto& [id, service] : chart_.table.services) {
    for (const msg::Instance& instance : service.instance) {
      if (!chart_.is_granted(instance) && !quotas.obstacle({{id, charge_of(instance)}}).empty()) {
        chart_.overdrawn.insert(instance.id);
      }
    }
  }
}

void Scheduler::on(const msg::JobGrants& grants, Context& context) {
  if (context.tag() != reserve_tag_ || !knows_fleet_) return;
  std::map<MemberId, Resources> used;
  for (const auto* list : {&grants.members, &std::as_const(reserved_).members}) {
    for (const msg::Reservation& one : *list)
      used[one.member()].add({one.cpus(), one.mem_bytes()}, 1);
  }
  for (const auto* list : {&grants.gpus, &std::as_const(reserved_).gpus}) {
    for (const msg::GpuBooking& one : *list) used[one.member()].cards[one.device()] += one.millis();
  }
  note_overdrawn(grants);
  for (const msg::Instance* instance : ungranted()) {
    if (chart_.overdrawn.contains(instance->id)) continue;
    const Station& home = station(instance->member);
    const Resources capacity = home.known() ? capacity_of(home.record()) : Resources{};
    Resources& total = used[instance->member];
    const auto is_crowded = [&](const auto& card) { return total.cards[card.device] > whole_card; };
    if (std::any_of(instance->gpus.begin(), instance->gpus.end(), is_crowded)) continue;
    if (total.cpus > capacity.cpus || total.mem_bytes > capacity.mem_bytes) continue;
    chart_.granted.insert(instance->id);
    stale_orders_.insert(instance->member);
  }
}

void Scheduler::on(const msg::EndMove& ending, Context& context) {
  if (!chart_.table.moves.contains(ending.move)) return;
  endings_.try_emplace(ending.move, ending);
  // A service stands still until this is committed, so it does not wait for a pass.
  follow_moves(context);
}

void Scheduler::on(const msg::Exited& exited, Context& context) {
  if (exited.failure.empty()) return;
  on(msg::EndMove{.move = MoveId{exited.key}, .why = "its migration failed: " + exited.failure},
     context);
}

void Scheduler::on(msg::DescribeServices question, Context& context) {
  msg::ServiceViews& views = question.views.at(0);
  for (msg::ServiceView& view : views.services) {
    if (knows_fleet_) {
      describe(chart_, question.detail, context.now(), view);
    } else if (view.state == msg::ServiceState::pending) {
      view.why = "a new leader is starting";
    }
  }
  context.reply(views);
}

void Scheduler::on(const msg::Tick& tick, Context& context) {
  if (tick.serial == pass_timer) {
    pass_set_ = false;
    pass(context);
    return;
  }
  tick_set_ = refused_ = false;
  tick_stations(context);
  if (!ungranted().empty()) reserve(true, context);
  pass(context);
}

void Scheduler::on_answer(bool done, Context& context) {
  if (confirm_tag_ != 0 && context.tag() == confirm_tag_) {
    grant_permits(done, context);
    return;
  }
  const auto answered = deciding_.extract(context.tag());
  if (!answered) return;
  for (const ServiceId id : answered.mapped().services) {
    if (const auto watch = chart_.watches.find(id); watch != chart_.watches.end()) {
      watch->second.deciding = false;
    }
  }
  if (answered.mapped().revokes != MemberId::none) --station(answered.mapped().revokes).revoking;
  refused_ |= !done;
  pass_due_ = true;
}

void Scheduler::pass(Context& context) {
  pass_due_ = false;
  if (refused_) return;
  follow_moves(context);
  const bool placing = std::any_of(deciding_.begin(), deciding_.end(),
                                   [](const auto& entry) { return entry.second.places; });
  Pass pass(chart_, context.now(), !placing);
  pass.tend_all();
  if (context.now() >= rebalance_at_) {
    rebalance_at_ = context.now() + service_settings.rebalance_period;
    pass.rebalance(cursor_);
  }
  for (Decided& decided : pass.decided()) propose(std::move(decided), context);
  copy_checkpoints(context);
}

/// Gives each committed move a migration, also one that an earlier leader began, and commits the
/// endings that they have chosen.
void Scheduler::follow_moves(Context& context) {
  for (const auto& [id, move] : chart_.table.moves) {
    const Station& source = station(move.source);
    const Station& target = station(move.target);
    const auto is_unsure = [](const Station& one) {
      return one.known() && one.view.presence == msg::Presence::unknown;
    };
    if (const auto ending = endings_.find(id); ending != endings_.end()) {
      const ServiceId first = move.parts.front().service;
      if (refused_ || std::exchange(chart_.watches.at(first).deciding, true)) continue;
      propose({.command = ending->second, .services = {first}}, context);
    } else if (!is_unsure(source) && !is_unsure(target) && migrations_.insert(id).second) {
      const Address migration = local(Role::migration, raw(id));
      context.spawn(migration, msg::MigrationStart{.move = {move},
                                                   .source_actor = source.view.actor,
                                                   .target_actor = target.view.actor});
      for (const MemberId member : {move.source, move.target}) {
        context.forward({remote(member, Role::reconciler)}, migration, station(member).checkin);
      }
    }
  }
}

void Scheduler::propose(Decided decided, Context& context) {
  const Payload command = std::exchange(decided.command, {});
  const Payload decide =
      msg::Decide{.term = chart_.term, .kind = command.kind(), .body = command.copy()};
  context.send(local(Role::replica), msg::Propose{.kind = decide.kind(), .body = decide.copy()},
               ++last_tag_);
  if (decided.revokes != MemberId::none) ++station(decided.revokes).revoking;
  deciding_.emplace(last_tag_, std::move(decided));
}

void Scheduler::set_timers(Context& context) {
  if (pass_due_ && !std::exchange(pass_set_, true)) {
    context.after({}, msg::Tick{.serial = pass_timer});
  }
  if (tick_set_) return;
  const auto& watches = chart_.watches;
  const auto& stations = chart_.stations;
  tick_set_ = chart_.has_services ||
              std::any_of(watches.begin(), watches.end(),
                          [](const auto& entry) { return !entry.second.copying.empty(); }) ||
              std::any_of(stations.begin(), stations.end(), [](const auto& entry) {
                return !entry.second.lost() && !entry.second.has_its_orders();
              });
  if (tick_set_) context.after(service_settings.pass, msg::Tick{.serial = tick_timer});
}

}  // namespace mesh
