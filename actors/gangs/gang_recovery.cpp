// A program's loggers and deadlocks, as its gang's actor sees them.
#include "gangs/gang_recovery.hpp"

#include "gangs/replay_settings.hpp"
#include "gangs/seat.hpp"

namespace mesh {
namespace {

/// If every rank is stalled and nothing is on its way: the incarnation that can best say why.
std::uint64_t stuck_in(const msg::GangRecord& record, const GangSight& sight) {
  if (!record.running) return 0;
  std::uint64_t balance = 0;
  std::uint64_t chosen = 0;
  msg::RankStall gravest = msg::RankStall::finished;
  for (std::size_t rank = 0; rank < record.ranks.size(); ++rank) {
    const RankSight& seen = sight.ranks[rank];
    if (!seen.speaks_of(record.ranks[rank]) || seen.checkin.stall == msg::RankStall::none) return 0;
    balance += seen.checkin.balance;
    if (seen.checkin.stall <= gravest) continue;
    gravest = seen.checkin.stall;
    chosen = seen.checkin.incarnation;
  }
  return balance == 0 ? chosen : 0;
}

}  // namespace

bool GangRecovery::advance(const msg::GangRecord& record, bool over, GangSight& sight,
                           Context& context) {
  if (sight.spec.programs.empty()) return false;
  tell_loggers(record, over, context);
  spent_.follow(record, sight, context);
  if (over) return false;
  const std::uint64_t stuck = stuck_in(record, sight);
  const bool called = replays(sight.spec) && scheduler_.advance(record, sight, context);
  return std::exchange(stuck_, stuck) != stuck || called;
}

void GangRecovery::add_to(msg::GangOrders& orders, const GangSight& sight,
                          std::uint32_t rank) const {
  scheduler_.add_to(orders, sight, rank);
  orders.stuck = stuck_;
}

void GangRecovery::tell_loggers(const msg::GangRecord& record, bool over, Context& context) {
  const bool renews = context.now() >= renew_at_;
  if (!renews && !over && record.version == told_version_) return;
  told_version_ = record.version;
  std::map<MemberId, std::vector<msg::LogGrant>> wanted;
  for (const msg::RankRecord& rank : record.ranks) {
    if (over || !record.running) break;
    const auto want = [&](const msg::LogPlace& log) {
      if (log.id() != 0) wanted[log.member()].emplace_back(log.id(), rank.member, rank.lease);
    };
    want(rank.log);
    if (rank.filled_log != rank.log) want(rank.filled_log);
  }
  const auto tell = [&](MemberId logger, const std::vector<msg::LogGrant>& logs) {
    context.send(remote(logger, Role::logger),
                 msg::LogsWanted{.job = record.job, .version = record.version, .logs = logs});
  };
  for (const auto& [logger, logs] : wanted) {
    if (renews || loggers_[logger] != logs) tell(logger, logs);
  }
  for (const auto& [logger, logs] : loggers_) {
    if (!wanted.contains(logger)) tell(logger, {});
  }
  loggers_ = std::move(wanted);
  if (renews) renew_at_ = Instant::max();
  if (loggers_.empty() || renew_at_ != Instant::max()) return;
  renew_at_ = context.now() + replay_settings.log_renewal;
  context.after(replay_settings.log_renewal, msg::Tick{.serial = renewal_timer});
}

}  // namespace mesh
