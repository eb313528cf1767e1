// The work for which members are set aside, for `mesh members`.
#pragma once

#include "client/fleet.hpp"
#include "schema/sidelines.hpp"
#include "show/record.hpp"

namespace mesh::cli {

/// Only a leader knows them. Without one that answers soon there are none, which is no error.
msg::SidelineViews read_sidelines(Client& client, const Fleet& fleet);

/// In text, such as "job 7, ada's jobs".
Field sidelines_of(const Member& member, const msg::SidelineViews& all);

}  // namespace mesh::cli
