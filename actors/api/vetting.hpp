// Turns down requests about members that the fleet, as it stands, must not be asked.
#pragma once

#include "base/error.hpp"
#include "base/ids.hpp"
#include "base/payload.hpp"
#include "schema/fleet.hpp"

namespace mesh {

/// Refuses a worker's attempts to manage members, and a removal that would halt the fleet.
Result<> vet(const Payload& request, MemberId self, const msg::FleetView& view);

}  // namespace mesh
