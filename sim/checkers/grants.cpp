// Looks at the leader's board whenever it lends.
#include "checkers/grants.hpp"

#include <algorithm>

#include "jobs/dispatcher.hpp"
#include "jobs/executor.hpp"

namespace mesh::sim {

void Grants::on_step(const Step& step) {
  if (step.self.role == Role::executor) {
    const Workshop& shop = dynamic_cast<const Executor&>(step.actor).workshop();
    occupied_[step.host.id()] =
        shop.used != Resources{} || !shop.owners.empty() || shop.outbox.unconfirmed_items() > 0;
  }
  if (step.self.role != Role::dispatcher) return;
  const Board& board = dynamic_cast<const Dispatcher&>(step.actor).board();
  step.each_sent<msg::LeaseStart>([&](const Address&, const msg::LeaseStart& start) {
    if (!start.grant.empty()) check_lent(board, start.grant.front(), start.holder);
  });
  if (board.term < newest_) return;
  newest_ = board.term;
  leader_is_clear_ = board.loans.empty() && board.jobs.empty();
  if (!leader_is_clear_) return;
  for (const auto& [member, holder] : board.holders) {
    if (board.ledger.granted(member) != Resources{}) {
      world_.fail(fmt::format("member {} is still charged, with no lease", raw(member)));
    }
  }
}

void Grants::check_lent(const Board& board, const msg::Grant& grant, MemberId holder) {
  const Resources granted = board.ledger.granted(holder);
  const Resources capacity = board.ledger.capacity(holder);
  if (granted.cpus > capacity.cpus || granted.mem_bytes > capacity.mem_bytes) {
    // Adoption may find a member over its capacity, but then nothing may be added.
    if (board.jobs.at(grant.job).stake({holder, grant.variant, grant.cards}).working.size() == 1) {
      world_.fail(fmt::format("member {} was granted more than it has", raw(holder)));
    }
  }
  check_cards(board, grant, holder);
  check_items(board, board.jobs.at(grant.job));
}

/// At every grant while a job has fewer than 128 leases. Beyond that it is done less often, so that
/// its cost for each grant stays the same.
void Grants::check_items(const Board& board, const OpenJob& job) {
  constexpr std::size_t leases_per_grant = 64;
  if (++unchecked_[job.id] < job.loans.size() / leases_per_grant) return;
  unchecked_.erase(job.id);
  std::vector<std::pair<std::uint64_t, std::uint64_t>> lent;
  for (const LeaseId lease : job.loans) {
    for (const Range items : board.loans.at(lease).unsettled) {
      lent.emplace_back(items.first(), items.end());
    }
  }
  std::sort(lent.begin(), lent.end());
  const auto meet = [](const auto& one, const auto& later) { return later.first < one.second; };
  if (std::adjacent_find(lent.begin(), lent.end(), meet) != lent.end()) {
    world_.fail(fmt::format("an item of job {} is in two leases", raw(job.id)));
  }
}

void Grants::check_cards(const Board& board, const msg::Grant& grant, MemberId holder) {
  const Stake& stake = board.jobs.at(grant.job).stake({holder, grant.variant, grant.cards});
  for (const std::uint32_t device : devices_in(grant.cards)) {
    if (!why_withheld(board.holders.at(holder).view, device).empty()) {
      world_.fail(fmt::format("a card of member {} was lent while withheld", raw(holder)));
    }
    if (board.ledger.booked(holder, device) > whole_card && stake.working.size() == 1) {
      world_.fail(fmt::format("a card of member {} is overbooked", raw(holder)));
    }
  }
}

bool Grants::all_returned() const {
  return leader_is_clear_ && std::none_of(occupied_.begin(), occupied_.end(),
                                          [](const auto& member) { return member.second; });
}

}  // namespace mesh::sim
