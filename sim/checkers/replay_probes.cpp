// Reads those paths from the mail of ranks' actors.
#include "checkers/replay_probes.hpp"

#include <algorithm>

#include "exec/gang_spec.hpp"
#include "schema/blobs.hpp"
#include "schema/exec.hpp"
#include "schema/gangs.hpp"
#include "schema/rank_process.hpp"
#include "schema/replay.hpp"

namespace mesh::sim {
namespace {

constexpr std::string_view logger_lost = "a rank's logger lost";
constexpr std::string_view logger_forgot = "a rank's logger that forgot or fell silent";
constexpr std::string_view refill_used = "a rank replayed from the log that replaced a lost one";
constexpr std::string_view holder_lost = "a rank restored while a holder of its checkpoint is gone";
constexpr std::string_view no_log = "a rank lost together with its log";
constexpr std::string_view no_checkpoint = "a rank whose checkpoint is damaged or lost";
constexpr std::string_view scripted = "a rank that repeats the receives of a seal";
constexpr std::string_view rank_moved = "a rank moved with its view";
constexpr std::string_view log_full = "a sender's log at its bound";
constexpr std::string_view pressed = "a sender that asks its receiver for a checkpoint";

}  // namespace

ReplayProbes::ReplayProbes(World& world) : world_(world) {
  world.watch(*this);
  for (const std::string_view probe : {logger_lost, logger_forgot, refill_used, holder_lost, no_log,
                                       no_checkpoint, scripted, rank_moved, log_full, pressed}) {
    counts_[probe] = 0;
  }
}

void ReplayProbes::on_step(const Step& step) {
  if (step.self.role != Role::rank) return;
  const Payload& mail = step.mail.payload;
  if (const auto start = mail.as<msg::WorkerStart>()) {
    if (replays(decode<msg::JobSpec>(start->spec).value())) ranks_[step.self] = {.job = start->job};
  }
  const auto found = ranks_.find(step.self);
  if (found == ranks_.end()) return;
  ProbedRank& rank = found->second;
  if (const auto orders = mail.as<msg::GangOrders>(); orders && !orders->own.empty()) {
    watch_orders(rank, orders->own.front());
  }
  if (const auto packet = mail.as<msg::RankPacket>()) reach(pressed, packet->press != 0);
  if (const auto secured = mail.as<msg::BlobSecured>(); secured && rank.stays) {
    farewells_.insert(secured->hash);
  }
  step.each_sent<msg::RankTraffic>(
      [&](const Address&, const msg::RankTraffic& traffic) { rank.stays = traffic.stay; });
  step.each_sent<msg::RankBegin>([&](const Address&, const auto&) { watch_start(rank); });
  step.each_sent<msg::RankCheckin>([&](const Address&, const msg::RankCheckin& checkin) {
    const bool has_lapsed = checkin.phase == msg::RankPhase::lapsed;
    reach(no_log, has_lapsed && checkin.lapse == msg::LapseCause::log);
    reach(no_checkpoint, has_lapsed && checkin.lapse == msg::LapseCause::checkpoint);
    reach(logger_forgot, checkin.lost_log != 0);
    reach(log_full, !checkin.waits_for.empty());
  });
}

void ReplayProbes::watch_orders(ProbedRank& rank, const msg::RankRecord& next) {
  const msg::LogPlace& log = rank.ordered.log;
  if (next.incarnation == rank.ordered.incarnation && log.id() != 0 && next.log.id() > log.id() &&
      is_gone(log.member())) {
    reach(logger_lost, true);
    refills_.emplace(rank.job, next.log.id());
  }
  rank.ordered = next;
}

void ReplayProbes::watch_start(const ProbedRank& rank) {
  const msg::RankRecord& own = rank.ordered;
  reach(refill_used, refills_.contains({rank.job, own.filled_log.id()}));
  reach(scripted, !own.script.empty() && !own.script.front().sources.empty());
  for (const msg::RankCheckpoint& origin : own.checkpoint) {
    reach(rank_moved, farewells_.erase(origin.hash) != 0);
    reach(holder_lost, std::any_of(origin.holders.begin(), origin.holders.end(),
                                   [&](MemberId holder) { return is_gone(holder); }));
  }
}

bool ReplayProbes::is_gone(MemberId member) const {
  return !world_.hosts().at(member).has_process();
}

}  // namespace mesh::sim
