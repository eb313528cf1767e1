// The joiner's side of joining a fleet. It blocks, and runs before the member's actors do.
#pragma once

#include <string>

#include "base/time.hpp"
#include "net/identity.hpp"
#include "net/protocol.hpp"

namespace mesh {

struct JoinSettings {
  std::string token;
  std::string name;
  /// Whether the fleet may add a suffix to a name that is taken.
  bool rename = false;
  /// Where the new member listens.
  std::string address;
  ProtocolRange versions;
  /// How long to keep trying while no member answers or the fleet has no leader.
  Duration patience = 10s;
  /// For one connection, and for its handshake.
  Duration connect_timeout = 3s;
  /// Longer than a member waits for a leader, so that its own reason arrives.
  Duration answer_timeout = 15s;
  Duration retry_pause = 200ms;
};

/// Asking again with the same key gives the same member.
Result<msg::Identity> join_fleet(const JoinSettings& settings, const PrivateKey& key);

}  // namespace mesh
