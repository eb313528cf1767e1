// The filters and the scores.
#include "policy/placement.hpp"

#include <algorithm>
#include <array>

#include "base/error.hpp"
#include "base/units.hpp"

namespace mesh {
namespace {

using Member = msg::MemberView;

/// A member with no rate yet is tried before a slow one and after a fast one.
constexpr double unmeasured_speed = 0.5;

const msg::MemberRecord& record(const Member& member) {
  return member.record.front();
}

const msg::Host& host(const Member& member) {
  return record(member).host.front();
}

const char* unit(const Demand& demand) {
  return demand.is_service ? "the service" : "an item";
}

bool excludes(const std::vector<std::string>& allowed, const std::string& value) {
  return !allowed.empty() && std::find(allowed.begin(), allowed.end(), value) == allowed.end();
}

// Those that read the host come after the one that makes sure there is one.
constexpr std::array<Filter, 9> filters{{
    {[](const Demand& demand, const Member& m) { return excludes(demand.names, record(m).name); },
     [](const Demand&, const Member&) -> std::string { return "not named by --on"; }},
    {[](const Demand&, const Member& m) { return m.presence == msg::Presence::lost; },
     [](const Demand&, const Member&) -> std::string { return "lost"; }, true},
    {[](const Demand&, const Member& m) {
       return m.presence != msg::Presence::alive || record(m).host.empty() ||
              record(m).incarnation != m.incarnation;
     },
     [](const Demand&, const Member&) -> std::string { return "joining"; }, true},
    {[](const Demand&, const Member& m) { return record(m).mode == msg::Mode::draining; },
     [](const Demand&, const Member&) -> std::string { return "draining"; }, true},
    {[](const Demand&, const Member& m) { return record(m).mode == msg::Mode::cordoned; },
     [](const Demand&, const Member&) -> std::string { return "cordoned"; }, true},
    {[](const Demand&, const Member& m) { return host(m).cpus == 0; },
     [](const Demand&, const Member&) -> std::string { return "offers no CPUs"; }},
    {[](const Demand& demand, const Member& m) { return host(m).cpus < demand.slot.cpus; },
     [](const Demand& demand, const Member& m) {
       return fmt::format("{} needs {} CPUs, and it has {}", unit(demand), demand.slot.cpus,
                          host(m).cpus);
     }},
    {[](const Demand& demand, const Member& m) {
       return host(m).mem_bytes < demand.slot.mem_bytes;
     },
     [](const Demand& demand, const Member& m) {
       return fmt::format("{} needs {} of memory, and it has {}", unit(demand),
                          format_size(demand.slot.mem_bytes), format_size(host(m).mem_bytes));
     }},
    {[](const Demand& demand, const Member& m) { return excludes(demand.archs, host(m).arch); },
     [](const Demand&, const Member& m) {
       return fmt::format("the program has no build for {}", host(m).arch);
     }},
}};

}  // namespace

const Filter* first_rejection(const Demand& demand, const msg::MemberView& member) {
  for (const Filter& filter : filters) {
    if (filter.rejects(demand, member)) return &filter;
  }
  return nullptr;
}

bool could_suit(const Demand& demand, const msg::MemberView& member) {
  if (record(member).removed || record(member).host.empty()) return false;
  return std::none_of(filters.begin(), filters.end(), [&](const Filter& filter) {
    return !filter.passing && filter.rejects(demand, member);
  });
}

Resources capacity_of(const msg::MemberRecord& member) {
  if (member.host.empty()) return {};
  return {member.host.front().cpus, member.host.front().mem_bytes};
}

std::vector<msg::ScoreTerm> Score::terms() const {
  return {{.name = "speed", .value = speed}, {.name = "room", .value = room}};
}

Score score(const Ledger& ledger, MemberId member, std::optional<double> rate, double best_rate) {
  const auto cpus = static_cast<double>(ledger.capacity(member).cpus);
  const auto granted =
      static_cast<double>(ledger.granted(member).cpus + ledger.reserved(member).cpus);
  return {.speed = rate && *rate > 0 ? *rate / std::max(best_rate, *rate) : unmeasured_speed,
          .room = cpus > granted ? 1 - granted / cpus : 0};
}

}  // namespace mesh
