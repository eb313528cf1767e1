// Grows a set of members around each of the roomiest, and takes the tightest.
#include "jobs/closeness.hpp"

#include <algorithm>
#include <bit>
#include <tuple>

namespace mesh {
namespace {

/// Most pairs of members exchange no heartbeats, and so have measured nothing of each other.
class Distances {
 public:
  explicit Distances(const Board& board) {
    for (const auto& [member, holder] : board.holders) {
      if (holder.view.load.empty() || holder.view.load.front().round_trips.empty()) continue;
      const std::vector<msg::RoundTrip>& trips = holder.view.load.front().round_trips;
      std::uint64_t total = 0;
      for (const msg::RoundTrip& trip : trips) {
        const std::uint64_t us = std::min<std::uint64_t>(trip.us(), UINT32_MAX);
        std::uint64_t& known = known_us_.try_emplace(key(member, trip.peer()), us).first->second;
        known = std::min(known, us);
        total += us;
      }
      usual_us_[member] = total / trips.size();
    }
  }

  std::uint64_t between(MemberId one, MemberId other) const {
    const auto known = known_us_.find(key(one, other));
    return known != known_us_.end() ? known->second : std::max(usual(one), usual(other));
  }

 private:
  static std::pair<MemberId, MemberId> key(MemberId one, MemberId other) {
    return {std::min(one, other), std::max(one, other)};
  }

  std::uint64_t usual(MemberId member) const {
    const auto found = usual_us_.find(member);
    return found == usual_us_.end() ? placing_settings.unknown_trip_us : found->second;
  }

  std::map<std::pair<MemberId, MemberId>, std::uint64_t> known_us_;
  std::map<MemberId, std::uint64_t> usual_us_;
};

/// A difference within one band is not worth one more member.
std::uint64_t band_of(std::uint64_t us) {
  return (static_cast<std::uint64_t>(std::bit_width(us / placing_settings.near_us)) + 1) / 2;
}

struct Nominee {
  const Venue* venue = nullptr;
  std::uint64_t room = 0;
  bool busy = false;
  std::uint64_t losses = 0;
  double score = 0;
  /// The longest round trip to a member that has been chosen.
  std::uint64_t farthest_us = 0;

  /// The least is the best to take next.
  auto merit(std::uint64_t lacking) const {
    return std::tuple{busy,   band_of(farthest_us), lacking - std::min(room, lacking),
                      losses, farthest_us,          -score};
  }
};

/// The least is the best.
struct Looseness {
  std::uint64_t busy = 0;
  std::uint64_t band = 0;
  std::uint64_t members = 0;
  std::uint64_t losses = 0;
  std::uint64_t farthest_us = 0;

  friend auto operator<=>(const Looseness&, const Looseness&) = default;
};

/// Nothing if a limit over several members leaves too little room on this way.
std::optional<Looseness> grow(SeatPlan& plan, const Distances& distances,
                              std::vector<Nominee> nominees, std::size_t anchor,
                              std::uint64_t lacking) {
  Looseness looseness;
  auto best = nominees.begin() + static_cast<std::ptrdiff_t>(anchor);
  while (best != nominees.end()) {
    const Nominee chosen = *best;
    nominees.erase(best);
    if (const std::uint64_t seated = plan.seat(*chosen.venue, std::min(chosen.room, lacking))) {
      lacking -= seated;
      ++looseness.members;
      looseness.busy += chosen.busy ? 1 : 0;
      looseness.losses += chosen.losses;
      looseness.farthest_us = std::max(looseness.farthest_us, chosen.farthest_us);
      looseness.band = band_of(looseness.farthest_us);
      if (lacking == 0) return looseness;
      for (Nominee& other : nominees) {
        other.farthest_us = std::max(other.farthest_us,
                                     distances.between(chosen.venue->member, other.venue->member));
      }
    }
    best = std::min_element(nominees.begin(), nominees.end(), [&](auto& one, auto& other) {
      return one.merit(lacking) < other.merit(lacking);
    });
  }
  return std::nullopt;
}

/// The best first, each with its room up to `most`.
std::vector<Nominee> nominees_of(const Board& board, const OpenJob& job, const Venues& venues,
                                 std::uint64_t most) {
  std::vector<Nominee> nominees;
  for (const Venue& venue : venues) {
    const std::uint64_t room = SeatPlan(board, job).seat(venue, most);
    if (room == 0) continue;
    nominees.push_back({&venue, room, board.holders.at(venue.member).busy(),
                        board.losses_of(venue.member),
                        board.score_of(job, venue.lanes.front()).total()});
  }
  std::stable_sort(nominees.begin(), nominees.end(), [&](const Nominee& one, const Nominee& other) {
    return one.merit(most) < other.merit(most);
  });
  return nominees;
}

/// One rank to each in turn. Says whether all were seated.
bool deal_out(SeatPlan& plan, std::vector<Nominee> nominees, std::uint64_t lacking) {
  while (lacking > 0 && !nominees.empty()) {
    std::erase_if(nominees, [&](const Nominee& one) {
      if (lacking == 0 || plan.seat(*one.venue, 1) == 0) return true;
      --lacking;
      return false;
    });
  }
  return lacking == 0;
}

}  // namespace

std::vector<Berth> choose_berths(const Board& board, const OpenJob& job, const Venues& venues,
                                 std::uint64_t wanted, std::uint64_t& work) {
  SeatPlan plan(board, job);
  if (plan.seat(venues, wanted) < wanted) return {};
  std::vector<Berth> berths = plan.berths();
  const bool spreads = board.line_of(job).request.spread == msg::Spread::spread;
  const std::vector<Nominee> nominees = nominees_of(board, job, venues, spreads ? 1 : wanted);
  plan.clear();
  const bool needs_no_choice = spreads ? nominees.size() <= wanted : nominees[0].room == wanted;
  if (needs_no_choice) {
    const bool seated = spreads ? deal_out(plan, nominees, wanted)
                                : plan.seat(*nominees[0].venue, wanted) == wanted;
    return seated ? plan.berths() : berths;
  }
  const Distances distances(board);
  std::optional<Looseness> least;
  std::uint64_t compared = 0;
  const std::size_t anchors = std::min(nominees.size(), placing_settings.anchors);
  for (std::size_t one = 0; one < anchors && compared < placing_settings.comparisons; ++one) {
    plan.clear();
    const auto looseness = grow(plan, distances, nominees, one, wanted);
    compared += nominees.size() * (looseness ? looseness->members : nominees.size());
    if (!looseness || (least && *least <= *looseness)) continue;
    least = looseness;
    berths = plan.berths();
  }
  work += compared;
  return berths;
}

}  // namespace mesh
