// Hosts that are network namespaces on a bridge, and the faults between them.
#pragma once

#include <list>
#include <map>
#include <string>
#include <vector>

#include "harness/process.hpp"

namespace mesh::test {

/// Why this process cannot make namespaces, bridges, packet filters and mounts; empty if it can.
std::string why_no_namespaces();

/// Why it cannot delay packets; empty if it can.
std::string why_no_delay();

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

  /// Gives each host a permanent entry for every other. The kernel's table of learnt neighbours is
  /// shared by all namespaces, and by default has room for only 32 hosts that all talk.
  void pin_neighbours();

  /// From now on each packet to or from that host takes this much longer. It passes through two
  /// processes, which keep their sockets in `folder` and end with this object.
  void delay(const std::string& host, Duration each_way, const std::string& folder);
  /// The least round trip that the kernel has seen on each open connection between two hosts.
  std::vector<Duration> round_trips(const std::string& from, const std::string& to) const;

 private:
  struct Host {
    Descriptor space;
    std::string address;
    std::size_t number = 0;
  };

  Descriptor bridge_space_;
  std::map<std::string, Host> hosts_;
  std::list<Process> wires_;
};

}  // namespace mesh::test
