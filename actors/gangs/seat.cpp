// Finds a rank's peers in its orders.
#include "gangs/seat.hpp"

namespace mesh {

std::optional<Address> RankSeat::peer(std::uint32_t other) const {
  if (orders.launch != launch || other >= orders.places.size()) return std::nullopt;
  const msg::RankPlace& place = orders.places[other];
  if (place.incarnation() == 0) return std::nullopt;
  return rank_at(place.member(), place.lease());
}

bool RankSeat::is_from(const Address& sender, std::uint32_t other,
                       std::uint64_t its_incarnation) const {
  return peer(other) == sender && orders.places[other].incarnation() == its_incarnation;
}

}  // namespace mesh
