// A member's GPUs, as `mesh members` shows them.
#pragma once

#include "client/fleet.hpp"
#include "show/record.hpp"

namespace mesh::cli {

/// A record for each card: what was discovered, and how it is doing if that is known.
Records cards_of(const Member& member, const msg::Loads& loads);

/// A row for each card of the fleet, or nothing if it has none.
std::string cards_table(const Fleet& fleet, const msg::Loads& loads);

}  // namespace mesh::cli
