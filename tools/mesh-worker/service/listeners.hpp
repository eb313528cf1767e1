// Finds out whether something listens on a TCP port, without connecting to it.
#pragma once

#include <cstdint>
#include <set>

namespace mesh::worker {

/// The inodes of the sockets that listen there, on any address.
std::set<std::uint64_t> listeners_on(std::uint16_t port);

}  // namespace mesh::worker
