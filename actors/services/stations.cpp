// The scheduler's side of the members: what they report, their orders, and their permits.
#include <algorithm>
#include <cmath>

#include "fleet/view.hpp"
#include "schema/consensus.hpp"
#include "services/scheduler.hpp"
#include "services/settings.hpp"

namespace mesh {
namespace {

/// The weight of a new second's measurements against those before.
constexpr double smoothing = 0.3;
constexpr std::size_t max_report_bytes = 4096;
constexpr std::size_t max_holders = 16;

void blend(double& kept, double fresh) {
  if (fresh >= 0 && std::isfinite(fresh))
    kept = kept < 0 ? fresh : kept + smoothing * (fresh - kept);
}

/// Parts of a report are committed, and a member that was invited as a worker may say anything.
bool is_modest(const msg::InstanceReport& report) {
  const auto is_modest_checkpoint = [](const msg::Checkpoint& stored) {
    return stored.hash.size() <= max_report_bytes && stored.holders.size() <= max_holders;
  };
  return report.why.size() <= max_report_bytes &&
         std::all_of(report.stored.begin(), report.stored.end(), is_modest_checkpoint);
}

/// Whether a pass could come to anything new for it.
bool differs(const msg::Checkin& one, const msg::Checkin& other) {
  const auto same = [](const msg::InstanceReport& left, const msg::InstanceReport& right) {
    return left.instance == right.instance && left.phase == right.phase &&
           left.stored == right.stored && left.gap_us == right.gap_us;
  };
  return one.session != other.session || one.leaving != other.leaving ||
         !std::equal(one.instances.begin(), one.instances.end(), other.instances.begin(),
                     other.instances.end(), same);
}

}  // namespace

Station& Scheduler::station(MemberId member) {
  const auto [place, is_new] = chart_.stations.try_emplace(member);
  if (is_new) place->second.fenced_at = started_ + service_settings.fence;
  return place->second;
}

void Scheduler::on(msg::FleetView fleet, Context& /*context*/) {
  knows_fleet_ = pass_due_ = true;
  std::set<MemberId> present;
  chart_.names = {};
  for (msg::MemberView& view : fleet.members) {
    const MemberId member = id_of(view);
    Station& one = station(member);
    present.insert(member);
    chart_.names.members.push_back({.record = {{.id = member, .name = view.record.front().name}}});
    if (view.actor != one.view.actor) one.silence = {};
    one.view = std::move(view);
    if (const auto load = loads_.find(member); load != loads_.end()) one.view.load = {load->second};
  }
  for (auto& [member, one] : chart_.stations) {
    if (present.contains(member) || !one.known()) continue;
    one.view = {};
    // Anybody's orders may name it as the holder of a checkpoint.
    stale_orders_.insert(present.begin(), present.end());
  }
}

void Scheduler::on(msg::Loads loads, Context& /*context*/) {
  loads_.clear();
  for (msg::Load& load : loads.members) loads_[load.member] = std::move(load);
  for (auto& [member, one] : chart_.stations) {
    const auto load = loads_.find(member);
    one.view.load = load == loads_.end() ? std::vector<msg::Load>{} : std::vector{load->second};
  }
}

void Scheduler::on(msg::Checkin checkin, Context& context) {
  const MemberId member = context.sender().member;
  if (!knows_fleet_ || checkin.term > chart_.term) return;
  if (!std::all_of(checkin.instances.begin(), checkin.instances.end(), is_modest)) return;
  Station& one = station(member);
  if (std::pair{checkin.session, checkin.serial} <=
      std::pair{one.checkin.session, one.checkin.serial}) {
    return;
  }
  if (checkin.session != one.checkin.session) {
    one.confirming = 0;
    stale_orders_.insert(member);
  }
  pass_due_ |= differs(checkin, one.checkin);
  for (const msg::InstanceReport& report : checkin.instances) {
    const msg::InstanceReport* before = one.report(report.instance);
    if (before == nullptr || before->performance != report.performance) {
      remember(member, report, context.now());
    }
  }
  one.checkin = std::move(checkin);
  one.silence = {};
  one.wants_permit = one.checkin.serial;
  if (one.has_its_orders()) one.departed.clear();
  for (const auto& [id, move] : chart_.table.moves) {
    if (move.source != member && move.target != member) continue;
    context.forward(context.asker(), local(Role::migration, raw(id)), one.checkin);
  }
}

void Scheduler::remember(MemberId member, const msg::InstanceReport& report, Instant now) {
  const msg::ServiceRecord* service = chart_.table.find(report.service);
  if (service == nullptr || report.performance.empty() || member_of(*service) != member) return;
  Measured& measured = chart_.watches.at(report.service).measured[member];
  msg::Performance& kept = measured.performance;
  const msg::Performance& fresh = report.performance.front();
  measured.at = now;
  kept.member = member;
  blend(kept.step_rate, fresh.step_rate);
  blend(kept.step_us, fresh.step_us);
  blend(kept.call_rate, fresh.call_rate);
  blend(kept.call_us, fresh.call_us);
  blend(kept.cpus, fresh.cpus);
}

void Scheduler::send_orders(Context& context) {
  for (const MemberId member : std::exchange(stale_orders_, {})) {
    Station& one = station(member);
    if (one.checkin.session == 0) continue;
    msg::Orders orders = orders_for(chart_, member);
    orders.serial = one.orders.serial;
    orders.last_id = one.orders.last_id;
    if (orders == one.orders) continue;
    orders.serial = ++last_orders_;
    orders.last_id = chart_.table.scheduler.last_id;
    one.orders = std::move(orders);
    one.resend_at = context.now() + service_settings.orders_resend;
    context.send(remote(member, Role::reconciler), one.orders);
  }
}

void Scheduler::tick_stations(Context& context) {
  for (auto& [member, one] : chart_.stations) {
    // A member that holds nothing and has its orders has no cause to check in.
    const bool owes_word = one.checkin.session == 0 || !one.orders.assignments.empty() ||
                           !one.orders.earlier.empty() || !one.has_its_orders();
    if (owes_word && one.silence < service_settings.fence) one.silence += service_settings.pass;
    one.lost_for = one.lost() ? one.lost_for + service_settings.pass : Duration{};
    if (one.lost() || one.has_its_orders() || context.now() < one.resend_at) continue;
    one.resend_at = context.now() + service_settings.orders_resend;
    context.send(remote(member, Role::reconciler), one.orders);
  }
  for (auto& [id, watch] : chart_.watches) {
    const MemberId present = member_of(chart_.table.services.at(id));
    if (const auto here = watch.measured.find(present); here != watch.measured.end()) {
      here->second.at = context.now();
    }
    std::erase_if(watch.measured, [&](const auto& entry) {
      return entry.second.at + service_settings.performance_memory <= context.now();
    });
  }
}

/// One read serves every check-in that came before it.
void Scheduler::confirm_lead(Context& context) {
  if (confirm_tag_ != 0) return;
  for (auto& [member, one] : chart_.stations) {
    one.confirming = std::exchange(one.wants_permit, 0);
    if (one.confirming != 0 && confirm_tag_ == 0) confirm_tag_ = ++last_tag_;
  }
  if (confirm_tag_ == 0) return;
  const Payload question = msg::ConfirmLead{.term = chart_.term};
  context.send(local(Role::replica), msg::Read{.kind = question.kind(), .body = question.copy()},
               confirm_tag_);
}

void Scheduler::grant_permits(bool confirmed, Context& context) {
  confirm_tag_ = 0;
  const auto& stations = chart_.stations;
  const bool parking = std::any_of(stations.begin(), stations.end(), [](const auto& entry) {
    const Station& one = entry.second;
    return one.checkin.leaving && !one.lost() && !one.orders.assignments.empty();
  });
  for (auto& [member, one] : chart_.stations) {
    const std::uint64_t serial = std::exchange(one.confirming, 0);
    if (!confirmed || serial == 0 || one.revoking > 0 || one.lost()) continue;
    one.fenced_at = context.now() + service_settings.fence;
    context.send(remote(member, Role::reconciler), msg::Permit{.term = chart_.term,
                                                               .session = one.checkin.session,
                                                               .serial = serial,
                                                               .orders = one.orders.serial,
                                                               .parking = parking});
  }
}

}  // namespace mesh
