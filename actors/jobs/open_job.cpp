// Looks up a job's lanes.
#include "jobs/open_job.hpp"

#include <algorithm>

namespace mesh {
namespace {

template <class Value>
const Value& found_or_empty(const std::map<Lane, Value>& values, const Lane& lane) {
  static const Value none;
  const auto found = values.find(lane);
  return found == values.end() ? none : found->second;
}

}  // namespace

const Stake& OpenJob::stake(const Lane& lane) const {
  return found_or_empty(stakes, lane);
}

const Bar& OpenJob::bar(const Lane& lane, Instant now) const {
  const Bar& own = found_or_empty(bars, lane);
  const Bar& general = found_or_empty(bars, lane.without_cards());
  return general.stands(now) && (general.until > own.until || !own.stands(now)) ? general : own;
}

std::uint64_t OpenJob::below_cap() const {
  return max_running == 0 ? UINT64_MAX : max_running - std::min(charged, max_running);
}

std::optional<Duration> Stake::item_length() const {
  const auto slot_rate = pace.slot_rate();
  return slot_rate ? std::optional{from_seconds(1 / *slot_rate)} : std::nullopt;
}

}  // namespace mesh
