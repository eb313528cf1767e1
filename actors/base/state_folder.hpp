// Where things are in a member's state folder.
#pragma once

#include <string>

#include "base/descriptor.hpp"
#include "base/error.hpp"

namespace mesh {

/// The folder that holds a database's large values.
inline std::string segments_of(const std::string& database) {
  return database + "-segments";
}

struct StateFolder {
  std::string root;

  std::string socket() const { return root + "/socket"; }
  /// A running member holds an flock on it, so a free lock means that the member has gone.
  std::string lock() const { return root + "/lock"; }
  /// Written last when a member founds or joins: a folder without it is new.
  std::string identity() const { return root + "/identity"; }
  /// Exists once the fleet has had more than one member.
  std::string peers() const { return root + "/peers"; }
  std::string database() const { return root + "/state.db"; }
  std::string segments() const { return segments_of(database()); }
  std::string blobs() const { return root + "/blobs"; }
  /// Outputs of running items. Emptied at each start.
  std::string spool() const { return root + "/spool"; }
  /// The folders and the output of services.
  std::string services() const { return root + "/services"; }
  /// The stderr of a member that `mesh` started.
  std::string log() const { return root + "/log"; }
};

/// `$XDG_STATE_HOME/mesh`, or `~/.local/state/mesh`.
std::string default_state_folder();

/// Both work however long the folder's path is. `connect_to_member` fails with
/// Fault::unavailable when nothing listens.
Result<Descriptor> listen_for_clients(const StateFolder& folder);
Result<Descriptor> connect_to_member(const StateFolder& folder);

}  // namespace mesh
