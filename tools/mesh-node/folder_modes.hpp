// Who can reach what in a state folder.
#pragma once

#include "base/state_folder.hpp"

namespace mesh {

/// Lets every user reach the socket of a member that runs as root, and nothing else that is the
/// member's. Any other member's folder stays as it is.
Result<> open_folder_to_users(const StateFolder& folder);

}  // namespace mesh
