// A socket that is bound and does not listen keeps its port from all who ask for any port.
#include "harness/kept_ports.hpp"

#include <netinet/in.h>
#include <sys/socket.h>

#include <map>
#include <stdexcept>

#include "base/descriptor.hpp"

namespace mesh::test {
namespace {

struct KeptPort {
  std::uint16_t number = 0;
  Descriptor socket;
};

/// By server. A process has one fleet at a time.
std::map<std::string, KeptPort>& kept_ports() {
  static std::map<std::string, KeptPort> ports;
  return ports;
}

/// It has no socket if the port is in use. 0 asks for any port.
KeptPort bound_to(std::uint16_t number) {
  Descriptor socket(::socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0));
  const int on = 1;
  ::setsockopt(socket.get(), SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
  sockaddr_in address{
      .sin_family = AF_INET, .sin_port = htons(number), .sin_addr = {htonl(INADDR_LOOPBACK)}};
  socklen_t size = sizeof address;
  if (::bind(socket.get(), reinterpret_cast<const sockaddr*>(&address), size) != 0 ||
      ::getsockname(socket.get(), reinterpret_cast<sockaddr*>(&address), &size) != 0) {
    return {.number = number};
  }
  return {.number = ntohs(address.sin_port), .socket = std::move(socket)};
}

}  // namespace

void note_address(const std::string& server, const std::string& address) {
  const std::string host = "127.0.0.1:";
  kept_ports().erase(server);
  if (!address.starts_with(host)) return;
  kept_ports()[server].number = static_cast<std::uint16_t>(std::stoi(address.substr(host.size())));
}

void keep_port(const std::string& server) {
  const auto found = kept_ports().find(server);
  if (found == kept_ports().end() || found->second.socket) return;
  found->second = bound_to(found->second.number);
}

std::string free_port() {
  KeptPort port = bound_to(0);
  if (!port.socket) throw std::runtime_error("no port of 127.0.0.1 is free");
  std::string number = std::to_string(port.number);
  kept_ports()["port " + number] = std::move(port);
  return number;
}

void release_ports() {
  kept_ports().clear();
}

}  // namespace mesh::test
