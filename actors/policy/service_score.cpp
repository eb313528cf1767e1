// Turns load, measured times and round trips into scores.
#include "policy/service_score.hpp"

#include <algorithm>

namespace mesh {
namespace {

constexpr double unknown_headroom = 0.5;
constexpr double performance_weight = 0.5;
constexpr double nearness_weight = 0.5;
constexpr double spread_weight = 0.2;
/// Nearness is halved at this round trip, which also stands for one that is unknown.
constexpr double half_nearness_us = 1000;

std::optional<double> round_trip_us(const msg::MemberView& from, const msg::MemberView& to) {
  for (const msg::Load& load : from.load) {
    for (const msg::RoundTrip& trip : load.round_trips) {
      if (trip.peer() == to.record.front().id) return static_cast<double>(trip.us());
    }
  }
  return std::nullopt;
}

}  // namespace

double headroom_score(const msg::MemberView& member, double more_cpus) {
  const auto& hosts = member.record.front().host;
  if (!load_is_known(member) || hosts.empty()) return unknown_headroom;
  const msg::Load& load = member.load.front();
  const double spare = 1 - load.cpu_use - more_cpus / std::max(hosts.front().cpus, 1U);
  // A member with nothing to spare is still better than one where work waits for a CPU.
  const double pressure = std::max({load.cpu_pressure, load.mem_pressure, 0.0});
  return (1 + 2 * std::clamp(spare, 0.0, 1.0) - std::min(pressure, 1.0)) / 3;
}

double performance_score(double time, double best_time) {
  return time > 0 ? performance_weight * std::min(best_time / time, 1.0) : performance_weight;
}

double nearness_score(const msg::MemberView& one, const msg::MemberView& other) {
  if (one.record.front().id == other.record.front().id) return nearness_weight;
  const double us =
      round_trip_us(one, other).value_or(round_trip_us(other, one).value_or(half_nearness_us));
  return nearness_weight * half_nearness_us / (half_nearness_us + us);
}

double spread_score(std::size_t others) {
  return spread_weight / static_cast<double>(others + 1);
}

}  // namespace mesh
