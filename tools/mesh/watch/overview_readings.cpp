// The fleet in a few numbers.
#include <algorithm>
#include <chrono>

#include "schema/services.hpp"
#include "schema/watch.hpp"
#include "watch/fleet_parts.hpp"

namespace mesh::cli {
namespace {

std::uint64_t wall_ms() {
  const auto since_1970 = std::chrono::system_clock::now().time_since_epoch();
  return to_ms(std::chrono::duration_cast<Duration>(since_1970));
}

std::uint64_t count_deployed(const msg::ServiceViews& views) {
  const auto is_deployed = [](const auto& one) { return one.state != msg::ServiceState::stopped; };
  return static_cast<std::uint64_t>(
      std::count_if(views.services.begin(), views.services.end(), is_deployed));
}

/// CPUs and GPUs are those of the members that are up.
void add_members(const Fleet& fleet, Record& record) {
  std::uint64_t up = 0;
  std::uint64_t lost = 0;
  std::uint64_t cpus = 0;
  std::uint64_t gpus = 0;
  for (const Member& member : fleet.members) {
    if (member.lost()) ++lost;
    if (!member.reachable()) continue;
    ++up;
    cpus += member.host.cpus;
    gpus += member.host.gpus.size();
  }
  record.insert(record.end(), {{"members", std::uint64_t{fleet.members.size()}},
                               {"members_up", up},
                               {"members_lost", lost},
                               {"cpus", cpus},
                               {"gpus", gpus}});
}

void add_jobs(const Result<msg::JobTotals>& totals, bool stale, Record& record) {
  const bool knows_leases = totals && !stale;
  record.push_back({"cpus_lent", knows_leases ? Value{totals->cpus_lent} : Value{}});
  record.push_back({"gpus_lent", knows_leases ? Value{gpus_in(totals->gpu_millis_lent)} : Value{}});
  for (const msg::JobState state : wire::EnumValuesJobState()) {
    const auto place = static_cast<std::size_t>(state);
    const bool known = totals && place < totals->jobs.size();
    record.push_back({std::string{"jobs_"} + wire::EnumNameJobState(state),
                      known ? Value{totals->jobs[place]} : Value{}});
  }
}

}  // namespace

Result<Record> read_overview(const Reading& from) {
  const auto own = from.client.ask<msg::Status>(msg::StatusQuery{});
  if (!own) return own.error();
  const auto totals = from.client.ask<msg::JobTotals>(msg::JobTotalsQuery{}, asking_of(from));
  if (!totals && !can_spare(from, totals.error())) return totals.error();
  const bool stale = is_stale(from);
  Value services;
  if (totals) {
    const auto views = from.client.ask<msg::ServiceViews>(msg::ServicesQuery{}, asking_of(from));
    if (!views && !can_spare(from, views.error())) return views.error();
    if (views) services = count_deployed(*views);
  }
  Record record{{"fleet", own->fleet},
                {"self", own->self},
                {"user", own->user},
                {"leader", stale ? Value{} : Value{from.fleet.name_of(from.fleet.leader)}},
                {"term", raw(own->term)},
                {"stale", stale},
                {"now_ms", wall_ms()},
                {"warnings", own->warnings},
                {"services", std::move(services)}};
  add_members(from.fleet, record);
  add_jobs(totals, stale, record);
  return record;
}

}  // namespace mesh::cli
