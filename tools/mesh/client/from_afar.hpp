// What changes for work that is sent from a client's folder, whose host is no member's.
#pragma once

#include "client/fleet.hpp"

namespace mesh::cli {

/// This host's files say nothing about the members', so it asks them whether any could run the
/// work. The error is the first one's reason.
Result<> check_on_members(Client& client, const Fleet& fleet, const msg::JobSpec& work);

/// Refuses a job whose items would pull files from this host.
Result<> check_needs_no_origin(const msg::JobSpec& spec);

/// For `up` and `down`.
Error no_local_fleet(const Place& place);

}  // namespace mesh::cli
