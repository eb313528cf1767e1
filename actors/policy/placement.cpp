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

std::string lack_of(const CardNeed& need, const Demand& demand, const Member& member) {
  const std::vector<msg::Gpu>& cards = host(member).gpus;
  if (cards.empty()) return why_no_cards(host(member));
  std::string has = fmt::format("it has {}", cards.size());
  if (cards.size() >= need.count()) {
    const auto fitting = std::count_if(cards.begin(), cards.end(),
                                       [&](const auto& card) { return need.millis_on(card) > 0; });
    has = fitting == 0 ? "it has none so large" : fmt::format("it has {} so large", fitting);
  }
  return fmt::format("{} needs {}, and {}", unit(demand), need.text(), has);
}

// Those that read the host come after the one that makes sure there is one.
constexpr std::array<Filter, 11> filters{{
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
    {[](const Demand& demand, const Member&) { return demand.has_kernels && demand.archs.empty(); },
     [](const Demand& demand, const Member& m) { return lack_of(kernel_need(demand), demand, m); },
     false, true},
    {[](const Demand&, const Member& m) { return host(m).cpus == 0; },
     [](const Demand&, const Member&) -> std::string { return "offers no CPUs"; }, false, true},
    {[](const Demand& demand, const Member& m) { return host(m).cpus < demand.slot.cpus; },
     [](const Demand& demand, const Member& m) {
       return fmt::format("{} needs {} CPUs, and it has {}", unit(demand), demand.slot.cpus,
                          host(m).cpus);
     },
     false, true},
    {[](const Demand& demand, const Member& m) {
       return host(m).mem_bytes < demand.slot.mem_bytes;
     },
     [](const Demand& demand, const Member& m) {
       return fmt::format("{} needs {} of memory, and it has {}", unit(demand),
                          format_size(demand.slot.mem_bytes), format_size(host(m).mem_bytes));
     },
     false, true},
    {[](const Demand& demand, const Member& m) { return excludes(demand.archs, host(m).arch); },
     [](const Demand&, const Member& m) {
       return fmt::format("the program has no build for {}", host(m).arch);
     },
     false, true},
    {[](const Demand& demand, const Member& m) { return !demand.cards.fits(host(m)); },
     [](const Demand& demand, const Member& m) { return lack_of(demand.cards, demand, m); }, false,
     true},
}};

bool stops(const Filter& filter, const Demand& demand, const Member& member) {
  if (!filter.rejects(demand, member)) return false;
  return !(filter.native && demand.has_kernels && kernel_need(demand).fits(host(member)));
}

}  // namespace

const Filter* first_rejection(const Demand& demand, const msg::MemberView& member) {
  for (const Filter& filter : filters) {
    if (stops(filter, demand, member)) return &filter;
  }
  return nullptr;
}

const Filter* first_native_rejection(const Demand& demand, const msg::MemberView& member) {
  for (const Filter& filter : filters) {
    if (filter.native && filter.rejects(demand, member)) return &filter;
  }
  return nullptr;
}

const Filter* first_lasting_rejection(const Demand& demand, const msg::MemberView& member) {
  for (const Filter& filter : filters) {
    if (!filter.passing && stops(filter, demand, member)) return &filter;
  }
  return nullptr;
}

bool could_suit(const Demand& demand, const msg::MemberView& member) {
  return !record(member).removed && !record(member).host.empty() &&
         first_lasting_rejection(demand, member) == nullptr;
}

Resources capacity_of(const msg::MemberRecord& member) {
  if (member.host.empty()) return {};
  const msg::Host& offered = member.host.front();
  Resources all{offered.cpus, offered.mem_bytes};
  for (std::uint32_t device = 0; device < offered.gpus.size() && device < max_cards; ++device) {
    all.cards[device] = whole_card;
  }
  return all;
}

double Score::total() const {
  double sum = speed + room;
  for (const msg::ScoreTerm& term : advice) sum += term.value;
  return sum;
}

std::vector<msg::ScoreTerm> Score::terms() const {
  std::vector<msg::ScoreTerm> all{{.name = "speed", .value = speed},
                                  {.name = "room", .value = room}};
  all.insert(all.end(), advice.begin(), advice.end());
  return all;
}

Score score(const Ledger& ledger, MemberId member, std::optional<double> rate, double best_rate) {
  return {.speed = rate && *rate > 0 ? *rate / std::max(best_rate, *rate) : unmeasured_speed,
          .room = ledger.free_part(member)};
}

}  // namespace mesh
