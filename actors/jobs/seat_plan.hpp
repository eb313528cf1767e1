// Seats a gang's ranks on paper, within the members' room and the policy's counts taken together.
#pragma once

#include <map>
#include <optional>
#include <vector>

#include "jobs/outlook.hpp"

namespace mesh {

/// A member on which ranks may be seated.
struct Venue {
  MemberId member = MemberId::none;
  /// In the order in which they are filled.
  std::vector<Lane> lanes;
  /// How many more ranks it may have, whatever its room.
  std::uint64_t most = 0;
};

using Venues = std::vector<Venue>;

/// With every lane that its hardware allows, and the bound of --ranks-per-member alone.
Venue venue_at(const Board& board, const OpenJob& job, const Holder& holder, Instant now);

/// The members that take ranks now, whatever other jobs hold or keep. The one that has failed
/// least comes first, and among those the least used.
Venues open_venues(const Board& board, const OpenJob& job, Instant now);

/// Nothing unless the member is one of those.
std::optional<Venue> open_venue(const Board& board, const OpenJob& job, MemberId member,
                                Instant now);

/// Leaves a venue what the gang can have without delaying the job that keeps it.
void respect_claim(const Board& board, const OpenJob& job, Instant now, Venue& venue);

/// Whether the gang's time limit ends it before the claim's gap does.
bool ends_in_gap(const Board& board, const OpenJob& job, const Claim& claim, Instant now);

struct Berth {
  Lane lane;
  std::uint64_t ranks = 0;
};

/// It is good for as long as the board does not change.
class SeatPlan {
 public:
  enum class Basis : std::uint8_t { as_it_is, empty_fleet };

  SeatPlan(const Board& board, const OpenJob& job, Basis basis = Basis::as_it_is)
      : board_(board), job_(job), basis_(basis) {}

  void vacate(const Occupant& one);
  void restore(const Occupant& one);

  /// Each seats up to `most` more ranks, and returns how many.
  std::uint64_t seat(const Venue& venue, std::uint64_t most);
  std::uint64_t seat(const Venues& venues, std::uint64_t most);
  /// Forgets the ranks that were seated, but not what was vacated.
  void clear();

  /// Seats `wanted` ranks anew, with the shortest start of `order` vacated that makes room for
  /// them. Returns those of it that are in their way, or nothing if even all make too little room.
  std::optional<std::vector<Occupant>> clear_way(const Venues& venues, std::uint64_t wanted,
                                                 const std::vector<Occupant>& order);

  /// Those of one member are next to each other.
  std::vector<Berth> berths() const;
  /// What all the seated ranks draw together.
  Draws drawn() const;
  /// The CPUs and memory that the seated ranks leave on the member.
  Resources spare_on(MemberId member) const;

 private:
  struct Booking {
    Resources resources;
    std::uint64_t ranks = 0;
    std::map<Lane, std::uint64_t> by_lane;
  };

  Resources capacity(MemberId member) const;
  /// By all but the ranks that are seated here.
  Resources used(MemberId member) const;
  std::uint64_t left_of(const Draw& draw) const;
  std::uint64_t room_in(const Lane& lane, const Resources& slot, const Draws& draws) const;
  /// Whether the seated ranks still fit, after something on the member has been restored.
  bool still_fits(const Occupant& restored) const;

  const Board& board_;
  const OpenJob& job_;
  Basis basis_;
  std::map<MemberId, Resources> vacated_;
  Quotas released_;
  std::map<MemberId, Booking> booked_;
  /// The keys of `booked_`, in the order of their coming.
  std::vector<MemberId> members_;
  std::map<Count, Draw> drawn_;
};

}  // namespace mesh
