// A job's timeline: its leases, the steals among them, and its rate.
#include <map>

#include "schema/watch.hpp"
#include "watch/fleet_parts.hpp"

namespace mesh::cli {

Result<Record> read_leases(const Reading& from, JobId job) {
  const auto timeline =
      from.client.ask<msg::JobTimeline>(msg::JobTimelineQuery{.job = job}, asking_of(from));
  if (!timeline) return timeline.error();
  // The fleet finds a name by walking its members.
  std::map<MemberId, std::string> names;
  const auto name_of = [&](MemberId member) {
    const auto [place, is_new] = names.try_emplace(member);
    if (is_new) place->second = from.fleet.name_of(member);
    return place->second;
  };
  Records leases;
  Records steals;
  for (const msg::LeaseSpan& span : timeline->leases) {
    const bool open = span.ending() == msg::LeaseEnding::open;
    const std::string ending = wire::EnumNameLeaseEnding(span.ending());
    // As text, since an id can be too large for a reader whose numbers are doubles.
    leases.push_back({{"lease", std::to_string(raw(span.lease()))},
                      {"member", name_of(span.member())},
                      {"start_ms", span.start_ms()},
                      {"end_ms", open ? Value{} : Value{span.end_ms()}},
                      {"items", span.items()},
                      {"done", span.done()},
                      {"ending", open ? Value{} : Value{ending}}});
    if (span.victim() == MemberId::none) continue;
    steals.push_back({{"at_ms", span.start_ms()},
                      {"member", name_of(span.victim())},
                      {"thief", name_of(span.member())},
                      {"items", span.items()}});
  }
  Records rates;
  for (const msg::RatePoint& point : timeline->rates) {
    rates.push_back({{"at_ms", point.at_ms()}, {"rate", point.rate()}});
  }
  return Record{{"now_ms", timeline->now_ms},  {"since_ms", timeline->since_ms},
                {"stale", is_stale(from)},     {"leases", std::move(leases)},
                {"steals", std::move(steals)}, {"rates", std::move(rates)}};
}

}  // namespace mesh::cli
