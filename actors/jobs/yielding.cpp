// The dispatcher's side of those that jobs give way to: services, hosts' owners and drains.
#include <algorithm>

#include "jobs/dispatcher.hpp"
#include "jobs/lanes.hpp"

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
  board_.select_again();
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
  if (!board_.ledger.reserve(std::move(needs)) && !is_first) return;
  for (const auto& [member, holder] : board_.holders) give_way(holder, context);
  all_due_ = true;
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
  context.answer(*std::exchange(reserver_, std::nullopt), grants);
}

void Dispatcher::give_way(const Holder& holder, Context& context) {
  const msg::MemberRecord& record = holder.record();
  const bool drains = record.mode == msg::Mode::draining;
  const bool evicts = holder.evicts_for_owner() || (drains && record.evict_at_ms != 0 &&
                                                    context.wall_ms() >= record.evict_at_ms);
  for (const LeaseId lease : holder.loans) {
    Loan& loan = board_.loans.at(lease);
    const Resources& slot = board_.job_of(loan).stake(loan.lane()).slot;
    const bool spares = spares_owner(board_, board_.job_of(loan), loan.lane());
    const bool recalls = drains || evicts || (spares && !loan.minimal) ||
                         board_.ledger.overdrawn(record.id, slot) ||
                         board_.is_withheld(loan.lane());
    if ((recalls && !loan.recalled()) || (evicts && !loan.cutting())) {
      board_.cut(loan, UINT64_MAX, evicts ? loan.unsettled : RangeSet{}, context);
    }
  }
}

}  // namespace mesh
