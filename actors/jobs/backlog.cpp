// Takes items from the backlog, and puts them back.
#include "jobs/backlog.hpp"

#include "jobs/settings.hpp"

namespace mesh {
namespace {

void move_common(RangeSet& from, const RangeSet& wanted, RangeSet& to) {
  const RangeSet common = from.within(wanted);
  from.erase(common);
  to.insert(common);
}

bool is_drained(const std::pair<const std::uint32_t, RangeSet>& entry) {
  return entry.second.empty();
}

}  // namespace

void Backlog::put_back(const RangeSet& items, std::uint32_t attempt) {
  if (!items.empty()) returned_[attempt].insert(items);
}

Lot Backlog::take(std::uint64_t count) {
  if (returned_.empty()) return {fresh_.take_front(count, job_settings.max_lease_pieces), 1};
  auto& [attempt, items] = *returned_.rbegin();
  Lot lot{items.take_front(count, job_settings.max_lease_pieces), attempt};
  std::erase_if(returned_, is_drained);
  return lot;
}

RangeSet Backlog::claim(const RangeSet& items, std::uint32_t attempt) {
  RangeSet claimed;
  if (attempt == 1) move_common(fresh_, items, claimed);
  move_common(returned_[attempt], items, claimed);
  std::erase_if(returned_, is_drained);
  return claimed;
}

RangeSet Backlog::remove(const RangeSet& items) {
  RangeSet removed;
  move_common(fresh_, items, removed);
  for (auto& [attempt, waiting] : returned_) move_common(waiting, items, removed);
  std::erase_if(returned_, is_drained);
  return removed;
}

std::uint64_t Backlog::count() const {
  std::uint64_t total = fresh_.count();
  for (const auto& [attempt, items] : returned_) total += items.count();
  return total;
}

}  // namespace mesh
