// Hosts that are network namespaces on a bridge, and the faults between them.
#pragma once

#include <map>
#include <string>

#include "harness/process.hpp"

namespace mesh::test {

/// Why this process cannot make namespaces, bridges, packet filters and mounts; empty if it can.
std::string why_no_namespaces();

/// The bridge has a namespace of its own, and nothing has a route out. A namespace has no name: it
/// is held by a descriptor here and by what runs in it, so none outlives this process.
class Network {
 public:
  Network();

  void add_host(const std::string& name);
  std::string address(const std::string& host) const { return hosts_.at(host).address; }
  /// A command that becomes, on that host, the command after it.
  Words on(const std::string& host) const;

  /// Drops every packet in that one direction.
  void cut(const std::string& from, const std::string& to);
  /// Drops what the open connections carry in that direction, and lets new ones pass. Returns how
  /// many there were.
  std::size_t cut_connections(const std::string& from, const std::string& to);
  void heal();

 private:
  struct Host {
    Descriptor space;
    std::string address;
  };

  Descriptor bridge_space_;
  std::map<std::string, Host> hosts_;
};

}  // namespace mesh::test
