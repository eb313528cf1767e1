// A state folder that holds a client's certificate in place of a member. Nothing here needs TLS.
#pragma once

#include <string>
#include <vector>

#include "base/state_folder.hpp"
#include "schema/clients.hpp"

namespace mesh {

struct ClientFolder {
  StateFolder folder;

  /// Written last by a login, and never changed.
  std::string identity() const { return folder.root + "/client"; }
  /// Members' addresses as text, one on a line, in the order in which they are tried.
  std::string addresses() const { return folder.root + "/addresses"; }

  bool is_logged_in() const;

  Result<msg::ClientIdentity> load() const;
  /// Synced, and readable by its owner alone.
  Result<> save(msg::ClientIdentity client) const;
  Result<> remove() const;

  Result<std::vector<std::string>> load_addresses() const;
  Result<> save_addresses(const std::vector<std::string>& list) const;
  /// As `save_addresses`, unless another command is at it or the certificate has gone.
  void refresh_addresses(const std::vector<std::string>& list) const;
};

}  // namespace mesh
