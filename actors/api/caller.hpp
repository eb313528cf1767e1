// Who is asking.
#pragma once

#include <string>

#include "base/state.hpp"

namespace mesh {

struct Caller {
  /// Empty for a member's own actors, unless `worker` is set.
  std::string user;
  /// The user is root or the member's own there, and so can read that member's keys.
  bool runs_member = false;
  /// The request came through a member that joined as a worker, and `user` invited it.
  bool worker = false;

  bool is_member() const { return user.empty() && !worker; }

  MESH_STATE(user, runs_member, worker)
};

}  // namespace mesh
