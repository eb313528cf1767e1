// A page of members, with what runs on each.
#include <algorithm>
#include <map>
#include <set>

#include "commands/member_load.hpp"
#include "commands/member_sidelines.hpp"
#include "commands/members.hpp"
#include "schema/services.hpp"
#include "schema/watch.hpp"
#include "watch/fleet_parts.hpp"

namespace mesh::cli {
namespace {

constexpr std::uint64_t most_members = 1000;

using ServiceNames = std::map<MemberId, std::vector<std::string>>;

bool matches(const Member& member, const std::string& match) {
  const auto has_it = [&](const std::string& text) { return text.find(match) != text.npos; };
  return has_it(member.record.name) || member.state() == match ||
         std::any_of(member.host.labels.begin(), member.host.labels.end(), has_it);
}

std::string role_of(const Member& member, const Fleet& fleet) {
  if (member.record.id == fleet.leader) return "leader";
  if (member.voter) return "voter";
  if (member.standby) return "standby";
  return member.record.worker ? "worker" : "member";
}

/// A lockstep group is on each member that has a rank of it.
Result<ServiceNames> read_service_names(const Reading& from) {
  ServiceNames names;
  const auto views = from.client.ask<msg::ServiceViews>(msg::ServicesQuery{}, asking_of(from));
  if (!views && can_spare(from, views.error())) return names;
  if (!views) return views.error();
  for (const msg::ServiceView& service : views->services) {
    if (service.state == msg::ServiceState::stopped) continue;
    std::set<MemberId> homes{service.member};
    for (const msg::LockstepView& group : service.lockstep) {
      for (const msg::LockstepRankView& rank : group.ranks) homes.insert(rank.member);
    }
    for (const MemberId home : homes) names[home].push_back(service.name);
  }
  return names;
}

Result<std::map<MemberId, msg::MemberWork>> read_work(const Reading& from,
                                                      const std::vector<const Member*>& members) {
  std::map<MemberId, msg::MemberWork> work;
  if (from.fleet.leader == MemberId::none) return work;
  msg::MembersWorkQuery query;
  for (const Member* member : members) query.members.push_back(member->record.id);
  auto all = from.client.ask<msg::MembersWork>(query);
  if (!all) return all.error();
  for (msg::MemberWork& one : all->members) work.emplace(one.member, std::move(one));
  return work;
}

void add_work(const msg::MemberWork& lent, bool stale, Record& record) {
  Records work;
  for (const msg::JobWork& one : lent.work) {
    work.push_back(
        {{"job", raw(one.job)}, {"name", one.name}, {"user", one.user}, {"running", one.running}});
  }
  record.push_back({"cpus_lent", stale ? Value{} : Value{lent.cpus}});
  record.push_back({"gpus_lent", stale ? Value{} : Value{gpus_in(lent.gpu_millis)}});
  record.push_back({"jobs", stale ? Value{} : Value{lent.jobs}});
  record.push_back({"work", std::move(work)});
}

}  // namespace

Result<Record> read_members(const Reading& from, const MemberPage& page) {
  if (page.limit == 0 || page.limit > most_members) {
    return bad_input("a page has 1 to {} members, so the limit cannot be {}", most_members,
                     page.limit);
  }
  std::vector<const Member*> shown;
  std::uint64_t total = 0;
  for (const Member& member : from.fleet.members) {
    if (!matches(member, page.match)) continue;
    if (total++ >= page.offset && shown.size() < page.limit) shown.push_back(&member);
  }
  auto services = read_service_names(from);
  if (!services) return services.error();
  auto work = read_work(from, shown);
  if (!work) return work.error();
  const bool stale = is_stale(from);
  const msg::Loads loads = read_loads(from.client, from.fleet);
  const msg::SidelineViews aside = read_sidelines(from.client, from.fleet);

  Records records;
  for (const Member* member : shown) {
    Record& record = records.emplace_back(member_record(*member, from.fleet, loads, aside));
    record.push_back({"role", role_of(*member, from.fleet)});
    add_work((*work)[member->record.id], stale, record);
    record.push_back({"services", std::move((*services)[member->record.id])});
  }
  return Record{{"total", total}, {"stale", stale}, {"members", std::move(records)}};
}

}  // namespace mesh::cli
