// TCP addresses: reading them, listening on them and reaching them. Calls here may block on DNS.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "base/descriptor.hpp"
#include "base/error.hpp"
#include "base/time.hpp"

namespace mesh {

struct Endpoint {
  /// A name or a numeric address, with no brackets.
  std::string host;
  std::uint16_t port = 0;

  std::string text() const;
  /// Both go by the text alone, and never block.
  bool loopback() const;
  bool wildcard() const;
};

/// `HOST:PORT` or `[IPV6]:PORT`.
Result<Endpoint> parse_endpoint(std::string_view text);

/// Whether an address leads to whichever host uses it.
bool is_loopback_address(std::string_view address);

/// Fails with Fault::unavailable when the port is taken.
Result<Descriptor> listen_at(const Endpoint& endpoint);

/// The numeric address of a socket's own end.
Endpoint local_endpoint(int socket);
std::string peer_host(int socket);
bool peer_is_on_this_host(int socket);

/// An address of this host that others may reach: that of the default route's interface, or else
/// of any that is up. IPv6 is a last resort, where allowed.
std::optional<std::string> outside_host(bool allow_ipv6);

struct DialOutcome {
  /// Connected and non-blocking, or closed.
  Descriptor socket;
  /// Every address of the host said that nothing listens there.
  bool refused = false;
  std::string why;
};

/// Tries each of the host's addresses for up to `timeout`.
DialOutcome dial_and_wait(const std::string& address, Duration timeout);

}  // namespace mesh
