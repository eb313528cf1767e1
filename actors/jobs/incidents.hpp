// The steals and expiries of one term: their counts, and those that the event book has yet to hear.
#pragma once

#include <cstdint>
#include <utility>
#include <vector>

#include "base/ids.hpp"
#include "base/state.hpp"
#include "schema/events.hpp"

namespace mesh {

class Incidents {
 public:
  void note_steal(JobId job, MemberId victim, MemberId thief, std::uint64_t items,
                  std::uint64_t wall_ms);
  void note_expiry(JobId job, MemberId holder, std::uint64_t items, std::uint64_t wall_ms);

  bool has_news() const { return !news_.empty(); }
  /// Alike ones are merged, at the time of the first.
  std::vector<msg::FleetEvent> take_news() { return std::exchange(news_, {}); }

  std::uint64_t steals() const { return steals_; }
  std::uint64_t items_stolen() const { return items_stolen_; }
  std::uint64_t expiries() const { return expiries_; }

  MESH_STATE(news_, steals_, items_stolen_, expiries_)

 private:
  void add(msg::FleetEvent event);
  bool merge(const msg::FleetEvent& event);

  std::vector<msg::FleetEvent> news_;
  std::uint64_t steals_ = 0;
  std::uint64_t items_stolen_ = 0;
  std::uint64_t expiries_ = 0;
};

}  // namespace mesh
