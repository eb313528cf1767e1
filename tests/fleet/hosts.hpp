// The fixture of the tests in which each member has a host of its own.
#pragma once

#include <algorithm>

#include "harness/network.hpp"
#include "story.hpp"

namespace mesh::test {

/// False, with the message by which CTest knows a skip, where namespaces cannot be made.
inline bool has_namespaces() {
  const std::string why = why_no_namespaces();
  if (!why.empty()) MESSAGE("skipped: namespaces are not permitted here: ", why);
  return why.empty();
}

/// Clients reach a member through its Unix socket, whatever is cut.
struct Hosts : Story {
  Launch launch_on_host(const std::string& name, const std::string& listen = "0.0.0.0:7421") const {
    Launch launch = member_launch(name, {"--cpus", "1"});
    std::replace(launch.argv.begin(), launch.argv.end(), std::string{"127.0.0.1:0"}, listen);
    launch.argv = network.on(name) + launch.argv;
    return launch;
  }

  void add_on_host(const std::string& name) {
    network.add_host(name);
    Launch launch = launch_on_host(name);
    if (!running_members().empty()) launch.env.push_back("MESH_JOIN=" + invite());
    start(name, launch);
    await_leader();
    await_member(name, "up");
  }

  /// Three or five, which all vote.
  void add_voters(const Words& names) {
    for (const std::string& name : names) add_on_host(name);
    await_voters(names.size());
  }

  void separate(const std::string& one, const std::string& other) {
    network.cut(one, other);
    network.cut(other, one);
  }

  Network network;
};

}  // namespace mesh::test
