// What the state folder of the command itself has to do with a fleet on other hosts.
#pragma once

#include <functional>
#include <string>

#include "commands/command.hpp"

namespace mesh::cli::hosts {

class OwnFolder {
 public:
  /// Starts no member.
  explicit OwnFolder(const Invocation& call);

  /// Whether a member runs in it that other hosts can join.
  bool has_member() const { return has_member_; }
  /// That member's fleet, or the one that is logged in to, or nothing.
  const std::string& fleet() const { return fleet_; }
  /// Where `mesh` finds the fleet: this folder, or `hosts` inside it if it holds some other member.
  const Place& place() const { return place_; }
  Client& client() { return client_; }

  /// Why hosts that hold nothing of `fleet()` cannot be used from here.
  Error taken() const;

  /// Logs in unless that is done, and sees that the fleet answers.
  Result<> connect(const std::string& fleet, const Words& addresses,
                   const std::function<Result<std::string>()>& invite);

 private:
  Console& console_;
  Place place_;
  Client client_;
  bool has_member_ = false;
  std::string fleet_;
};

}  // namespace mesh::cli::hosts
