// A socket that is bound and does not listen keeps its port from all who ask for any port.
#include "harness/kept_ports.hpp"

#include <netinet/in.h>
#include <sys/socket.h>

#include <map>

#include "base/descriptor.hpp"

namespace mesh::test {
namespace {

struct KeptPort {
  std::uint16_t number = 0;
  Descriptor socket;
};

/// By member. A process has one fleet at a time.
std::map<std::string, KeptPort>& kept_ports() {
  static std::map<std::string, KeptPort> ports;
  return ports;
}

}  // namespace

void note_address(const std::string& member, const std::string& address) {
  const std::string host = "127.0.0.1:";
  kept_ports().erase(member);
  if (!address.starts_with(host)) return;
  kept_ports()[member].number = static_cast<std::uint16_t>(std::stoi(address.substr(host.size())));
}

void keep_port(const std::string& member) {
  const auto found = kept_ports().find(member);
  if (found == kept_ports().end()) return;
  Descriptor socket(::socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0));
  const int on = 1;
  ::setsockopt(socket.get(), SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
  const sockaddr_in address{.sin_family = AF_INET,
                            .sin_port = htons(found->second.number),
                            .sin_addr = {htonl(INADDR_LOOPBACK)}};
  if (::bind(socket.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0) {
    found->second.socket = std::move(socket);
  }
}

void release_ports() {
  kept_ports().clear();
}

}  // namespace mesh::test
