// A member, as `mesh members` shows it.
#pragma once

#include "client/fleet.hpp"
#include "schema/sidelines.hpp"
#include "show/record.hpp"

namespace mesh::cli {

Record member_record(const Member& member, const Fleet& fleet, const msg::Loads& loads,
                     const msg::SidelineViews& aside);

}  // namespace mesh::cli
