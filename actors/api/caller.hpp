// Who is asking.
#pragma once

#include <string>

#include "base/ids.hpp"
#include "base/state.hpp"
#include "base/user_name.hpp"

namespace mesh {

struct Caller {
  /// Empty for a member's own actors.
  std::string user;
  /// The user is root or the member's own there, and so can read that member's keys.
  bool runs_member = false;
  /// The --worker member that the request came through, if any. Then `user` is who invited it.
  MemberId worker = MemberId::none;

  bool through_worker() const { return worker != MemberId::none; }
  bool is_member() const { return user.empty() && !through_worker(); }
  /// May do anything but take over another's service.
  bool is_root() const { return (user.empty() || user == root_user) && !through_worker(); }
  /// Could sign any certificate of the fleet.
  bool holds_keys() const { return is_root() || (runs_member && !through_worker()); }
  /// Work that names no user belongs to those who run the fleet.
  bool owns(const std::string& owner) const {
    return owner == user || (owner.empty() && holds_keys());
  }

  MESH_STATE(user, runs_member, worker)
};

}  // namespace mesh
