// Keeps ports on which a test will listen later, which the kernel could give to another test.
#pragma once

#include <string>

namespace mesh::test {

/// Only a port of 127.0.0.1 is kept.
void note_address(const std::string& server, const std::string& address);
/// For a server that has just ended. Dials are still refused, and it can listen there again.
void keep_port(const std::string& server);
/// A new port, kept in the same way. Whoever listens there must set SO_REUSEADDR.
std::string free_port();
void release_ports();

}  // namespace mesh::test
