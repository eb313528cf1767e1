// Follows orders, passes permits on, and checks in.
#include "services/reconciler.hpp"

#include <algorithm>

#include "policy/cards.hpp"
#include "services/settings.hpp"
#include "services/view_transfer.hpp"

namespace mesh {
namespace {

Address service_actor(InstanceId instance) {
  return local(Role::service, raw(instance));
}

/// Measurements can wait for the next check-in.
bool is_news(const msg::InstanceReport& report, const msg::InstanceReport& before) {
  return report.phase != before.phase || report.stored != before.stored ||
         report.why != before.why || report.gap_us != before.gap_us ||
         report.killed != before.killed;
}

}  // namespace

void Reconciler::receive(const Envelope& mail, Context& context) {
  dispatch<msg::Tick, msg::Permit, msg::InstanceReport, msg::TransferReport, msg::Orders,
           msg::FleetView, msg::Exited, msg::ReconcilerStart, msg::StopMember, msg::Rows,
           msg::Done>(
      mail.payload, [&](auto&& message) { on(std::forward<decltype(message)>(message), context); });
  Instant due = part(context);
  due = std::min(due, keep_notes(context));
  if (notes_read_ && leader_ != MemberId::none) {
    if (context.now() >= checkin_at_) check_in(context);
    due = std::min(due, checkin_at_);
  }
  alarm_.set(due, context);
}

void Reconciler::on(msg::ReconcilerStart start, Context& context) {
  start_ = std::move(start);
  context.send(local(Role::roster), msg::WatchFleet{});
}

void Reconciler::on(const msg::FleetView& fleet, Context& context) {
  if (fleet.term < term_ || (fleet.leader == leader_ && fleet.term == term_)) return;
  leader_ = fleet.leader;
  term_ = fleet.term;
  unanswered_ = 0;
  checkin_at_ = context.now();
}

void Reconciler::on(msg::Orders orders, Context& context) {
  if (orders.term < orders_.term) return;
  if (orders.term >= term_) {
    term_ = orders.term;
    leader_ = context.sender().member;
  }
  checkin_at_ = context.now();
  if (orders.session != start_.session ||
      (orders.term == orders_.term && orders.serial <= orders_.serial)) {
    return;
  }
  dismiss_others(orders, context);
  auto assignments = std::exchange(orders.assignments, {});
  const auto moves = std::exchange(orders.moves, {});
  orders_ = std::move(orders);
  for (msg::Assignment& assignment : assignments) assign(std::move(assignment), context);
  follow_moves(moves, context);
  forget_notes();
  sweep(context);
}

void Reconciler::dismiss_others(const msg::Orders& orders, Context& context) {
  std::set<InstanceId> named;
  for (const auto& assignment : orders.assignments) named.insert(assignment.instance.at(0).id);
  std::erase_if(copies_, [&](const auto& entry) {
    if (named.contains(entry.first)) return false;
    msg::ServiceDismissed dismissed;
    for (const msg::ServiceWhere& where : orders.departed) {
      if (where.service == entry.second.assignment.service) dismissed.where = {where};
    }
    context.send(service_actor(entry.first), dismissed);
    context.watch(service_actor(entry.first));
    departing_[entry.first] = entry.second.assignment.instance.at(0).folder;
    return true;
  });
}

void Reconciler::assign(msg::Assignment assignment, Context& context) {
  const InstanceId id = assignment.instance.at(0).id;
  const auto [place, is_new] = copies_.try_emplace(id);
  Copy& copy = place->second;
  if (is_new) {
    copy.report = {.service = assignment.service, .instance = id};
    const msg::Host& host = start_.self.at(0).host.at(0);
    context.spawn(service_actor(id), msg::ServiceStart{.assignment = {assignment},
                                                       .member_name = orders_.member_name,
                                                       .arch = host.arch,
                                                       .manages_gpus = manages_gpus(host)});
    if (parting_) context.send(service_actor(id), msg::ServicePark{});
    context.send(service_actor(id),
                 msg::RunnerPermit{.until_ns = permit_until_.time_since_epoch().count()});
  } else if (assignment != copy.assignment) {
    context.send(service_actor(id), assignment);
  }
  copy.assignment = std::move(assignment);
}

void Reconciler::follow_moves(const std::vector<msg::MoveRecord>& moves, Context& context) {
  std::erase_if(moves_, [&](const auto& entry) {
    const MoveId id = entry.first;
    if (std::any_of(moves.begin(), moves.end(), [&](auto& move) { return move.id == id; })) {
      return false;
    }
    context.stop(source_transfer(id));
    context.stop(target_transfer(id));
    return true;
  });
  for (const msg::MoveRecord& move : moves) {
    if (!moves_.emplace(move.id, msg::TransferReport{.move = move.id}).second) continue;
    const msg::ViewTransferStart start{.move = {move}};
    const msg::MovePart& part = move.parts.at(0);
    if (copies_.contains(part.from)) context.spawn(source_transfer(move.id), start);
    if (copies_.contains(part.instance.at(0).id)) context.spawn(target_transfer(move.id), start);
  }
}

void Reconciler::sweep(Context& context) {
  std::set<InstanceId> wanted(orders_.folders.begin(), orders_.folders.end());
  for (const auto& [id, copy] : copies_) wanted.insert(copy.assignment.instance.at(0).folder);
  for (const auto& [id, folder] : departing_) wanted.insert(folder);
  const std::vector<InstanceId> keep(wanted.begin(), wanted.end());
  if (keep == swept_ || orders_.last_id == 0) return;
  swept_ = keep;
  context.send(local(Role::service_disk),
               msg::SweepFolders{.keep = keep, .through = InstanceId{orders_.last_id}});
}

void Reconciler::on(const msg::Permit& permit, Context& context) {
  // A permit for orders that have not been taken might keep alive a copy that they dismiss.
  const auto asked = asked_.find(permit.serial);
  if (permit.session != start_.session || asked == asked_.end() || permit.term != orders_.term ||
      permit.orders > orders_.serial) {
    return;
  }
  permit_until_ = asked->second + service_settings.permit;
  if (permit.serial == serial_ && checkin_at_ > context.now()) {
    const bool idle = copies_.empty() && permit.term == term_ && !parting_;
    const Duration period = parting_ ? service_settings.parting_checkin : service_settings.checkin;
    checkin_at_ = idle ? Instant::max() : asked->second + period;
  }
  if (parting_) {
    may_part_ = !permit.parking && asked->second >= stopped_at_ + service_settings.parting_notice;
    if (permit.parking) part_by_ = context.now() + service_settings.parting_wait;
  }
  asked_.erase(asked_.begin(), std::next(asked));
  unanswered_ = 0;
  if (permit_until_ < passed_until_ + service_settings.least_renewal) return;
  passed_until_ = permit_until_;
  const Payload passed = msg::RunnerPermit{.until_ns = permit_until_.time_since_epoch().count()};
  for (const auto& [id, copy] : copies_) context.send(service_actor(id), passed);
}

void Reconciler::on(msg::InstanceReport report, Context& context) {
  const auto copy = copies_.find(report.instance);
  if (copy == copies_.end()) return;
  if (is_news(report, copy->second.report)) checkin_at_ = context.now();
  copy->second.report = std::move(report);
  note(copy->second.report);
}

void Reconciler::on(msg::TransferReport report, Context& context) {
  const auto move = moves_.find(report.move);
  if (move == moves_.end()) return;
  if (!report.failure.empty()) checkin_at_ = context.now();
  move->second = std::move(report);
}

void Reconciler::on(const msg::Exited& exited, Context& context) {
  if (exited.role == Role::view_transfer) {
    if (exited.failure.empty()) return;
    on(msg::TransferReport{.move = move_of_transfer(exited.key), .failure = exited.failure},
       context);
  } else if (departing_.erase(InstanceId{exited.key}) > 0) {
    sweep(context);
  } else if (const auto copy = copies_.find(InstanceId{exited.key}); copy != copies_.end()) {
    on(msg::InstanceReport{.service = copy->second.assignment.service,
                           .instance = copy->first,
                           .phase = msg::Phase::ended,
                           .trouble = msg::Trouble::crashed,
                           .why = "its actor failed: " + exited.failure,
                           .touched = true},
       context);
  }
}

void Reconciler::on(const msg::Tick& tick, Context& /*context*/) {
  alarm_.rang(tick);
}

void Reconciler::check_in(Context& context) {
  msg::Checkin checkin{.session = start_.session,
                       .serial = ++serial_,
                       .term = orders_.term,
                       .orders = orders_.serial,
                       .leaving = parting_.has_value(),
                       .clean = clean_.sessions};
  for (const auto& [id, copy] : copies_) checkin.instances.push_back(copy.report);
  for (const auto& [id, report] : notes_) {
    if (copies_.contains(id)) continue;
    checkin.instances.push_back(report);
    checkin.instances.back().phase = msg::Phase::ended;
  }
  for (const auto& [id, report] : moves_) checkin.transfers.push_back(report);
  context.send(remote(leader_, Role::scheduler), checkin);
  while (!asked_.empty() && asked_.begin()->second + service_settings.permit <= context.now()) {
    asked_.erase(asked_.begin());
  }
  asked_[serial_] = context.now();
  checkin_at_ = context.now() + backed_off(service_settings.first_checkin_retry, unanswered_++,
                                           service_settings.checkin);
}

}  // namespace mesh
