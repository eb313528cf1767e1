// The cards that a copy of a service is given.
#pragma once

#include <string>
#include <vector>

#include "policy/cards.hpp"
#include "services/spec.hpp"

namespace mesh {

using ServiceCards = std::vector<msg::ServiceCard>;

/// What a service needs of cards. A view in device memory books at least its limit.
CardNeed card_need_of(const msg::ServiceSpec& spec);

/// Cards on the member for each of the services, beside what others have booked. One that is there
/// already keeps its own where they still suit it. The error says why there is no room.
Result<std::vector<ServiceCards>> choose_cards(const std::vector<const msg::ServiceRecord*>& party,
                                               const msg::MemberView& member, CardShares booked);

}  // namespace mesh
