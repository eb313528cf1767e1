// Keeps the ports of members that are down, which the kernel could give to another test.
#pragma once

#include <string>

namespace mesh::test {

/// Only a port of 127.0.0.1 is kept.
void note_address(const std::string& member, const std::string& address);
/// For a member that has just ended. Dials are still refused, and it can listen there again.
void keep_port(const std::string& member);
void release_ports();

}  // namespace mesh::test
