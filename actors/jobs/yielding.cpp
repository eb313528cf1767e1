// The dispatcher's side of those that jobs give way to: services, hosts' owners and drains.
#include <algorithm>

#include "jobs/dispatcher.hpp"
#include "jobs/lanes.hpp"
#include "jobs/settings.hpp"

namespace mesh {

void Dispatcher::on(msg::Loads loads, Context& context) {
  loads_.clear();
  for (msg::Load& load : loads.members) loads_[load.member] = std::move(load);
  apply_loads(context);
}

void Dispatcher::apply_loads(Context& context) {
  for (auto& [member, holder] : board_.holders) {
    holder.view.load.clear();
    if (const auto load = loads_.find(member); load != loads_.end()) {
      holder.view.load.push_back(load->second);
    }
    give_way(holder, context);
  }
  board_.reconsider(true);
  all_due_ = true;
}

void Dispatcher::on(const msg::Reserve& reserve, Context& context) {
  reserver_ = context.asker();
  std::map<MemberId, Resources> needs;
  for (const msg::Reservation& one : reserve.members) {
    needs[one.member()].add({one.cpus(), one.mem_bytes()}, 1);
  }
  for (const msg::GpuBooking& one : reserve.gpus) {
    if (one.millis() > 0) needs[one.member()].cards[one.device()] += one.millis();
  }
  const bool is_first = !std::exchange(board_.knows_reservations, true);
  service_charges_ = reserve.charges;
  const bool counts_differ = count_services();
  if (!board_.ledger.reserve(std::move(needs)) && !counts_differ && !is_first) return;
  for (const auto& [member, holder] : board_.holders) give_way(holder, context);
  all_due_ = true;
}

void Dispatcher::on(msg::ChargeSources sources, Context& /*context*/) {
  charge_sources_ = std::move(sources.members);
}

bool Dispatcher::count_services() {
  std::vector<Draws> all;
  all.reserve(service_charges_.size());
  for (const msg::ServiceCharge& one : service_charges_) {
    const Tenant tenant = tenant_of({.user = one.user, .queue = one.queue, .project = one.project});
    const Needs needs{one.cpus, one.mem_bytes, one.gpu_millis, one.resources};
    const auto holder = board_.holders.find(one.member);
    all.push_back(holder == board_.holders.end()
                      ? fleet_draws(board_.policy, tenant, needs)
                      : draws_of(board_.policy, tenant, needs, holder->second.record()));
    const std::size_t place = all.size() - 1;
    const auto source = board_.holders.find(place < charge_sources_.size() ? charge_sources_[place]
                                                                           : MemberId::none);
    if (source == board_.holders.end()) continue;
    for (Draw& draw : member_draws(board_.policy, tenant, needs, source->second.record())) {
      const bool is_new = std::find(all.back().begin(), all.back().end(), draw) == all.back().end();
      if (is_new) all.back().push_back(std::move(draw));
    }
  }
  if (all == service_draws_) return false;
  for (Quotas* quotas : {&board_.quotas, &of_services_}) {
    for (const Draws& draws : service_draws_) quotas->recount(draws, 1, 0);
    for (const Draws& draws : all) quotas->recount(draws, 0, 1);
  }
  service_draws_ = std::move(all);
  return true;
}

void Dispatcher::answer_reserver(Context& context) {
  if (!reserver_ || !board_.roll_complete) return;
  msg::JobGrants grants;
  for (const auto& [member, holder] : board_.holders) {
    const Resources& held = board_.ledger.granted(member);
    if (held.cpus > 0 || held.mem_bytes > 0) {
      grants.members.emplace_back(member, held.cpus, held.mem_bytes);
    }
    CardShares cards = context.now() < holder.in_use_until ? holder.in_use : CardShares{};
    for (const auto& [device, millis] : held.cards) cards[device] = std::max(cards[device], millis);
    for (const auto& [device, millis] : cards) {
      grants.gpus.emplace_back(member, device, static_cast<std::uint32_t>(millis));
    }
  }
  const auto is_held_by_jobs = [&](const Draw& draw) {
    return board_.quotas.used(draw.count) > std::max(draw.most, of_services_.used(draw.count));
  };
  for (std::uint32_t index = 0; index < service_draws_.size(); ++index) {
    const Draws& draws = service_draws_[index];
    if (std::any_of(draws.begin(), draws.end(), is_held_by_jobs)) grants.overdrawn.push_back(index);
  }
  context.answer(*std::exchange(reserver_, std::nullopt), grants);
}

/// Idle workers are charged nothing, so they may stay only in room that nobody else has.
void Dispatcher::on(const msg::WarmLanes& warm, Context& context) const {
  const MemberId member = context.sender().member;
  const auto holder = board_.holders.find(member);
  if (holder == board_.holders.end() || holder->second.session == 0) return;
  msg::WarmRoom answer;
  for (const msg::WarmLane& one : warm.lanes) {
    const Lane lane{member, one.variant(), one.cards()};
    const auto job = board_.jobs.find(one.job());
    const bool may_run = job != board_.jobs.end() && !job->second.over && !job->second.held &&
                         is_sound(job->second, lane) && holder->second.takes_work() &&
                         board_.admits(job->second, holder->second) && !board_.is_withheld(lane);
    answer.lanes.emplace_back(
        one.job(), one.variant(), one.cards(),
        may_run ? board_.ledger.room(member, board_.slot_of(job->second, lane)) : 0);
  }
  context.reply(answer);
}

void Dispatcher::give_way(const Holder& holder, Context& context) {
  const msg::MemberRecord& record = holder.record();
  const bool drains = record.mode == msg::Mode::draining;
  const bool evicts = holder.evicts_for_owner() || (drains && record.evict_at_ms != 0 &&
                                                    context.wall_ms() >= record.evict_at_ms);
  for (const LeaseId lease : holder.loans) {
    Loan& loan = board_.loans.at(lease);
    if (!drains && !evicts && loan.heard && !loan.has_spare) continue;
    const OpenJob& job = board_.job_of(loan);
    const Stake& stake = job.stake(loan.lane());
    const bool spares = spares_owner(board_, job, loan.lane());
    // Short items give up a count soon enough at the end of their lease.
    const bool is_brief = stake.item_length().value_or(forever) <= job_settings.lease_target;
    const bool owes = !is_brief && job.ranks == 0 && board_.owes_count(job, loan.lane());
    const bool recalls = drains || evicts || (spares && !loan.minimal) || job.held ||
                         board_.ledger.overdrawn(record.id, stake.slot) ||
                         board_.is_withheld(loan.lane()) ||
                         board_.is_resting(job, record.id, context.now()) || owes;
    if (evicts && job.ranks != 0) {
      if (loan.is_seat()) board_.unseat(loan, context);
    } else if ((recalls && !loan.recalled()) || (evicts && !loan.cutting())) {
      board_.cut(loan, UINT64_MAX, evicts ? loan.unsettled : RangeSet{}, context);
    }
  }
}

}  // namespace mesh
