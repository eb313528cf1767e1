// Where a member listens, and which address it gives to others.
#pragma once

#include <optional>
#include <string>

#include "net/endpoint.hpp"
#include "options.hpp"

namespace mesh {

struct MemberPort {
  Descriptor listener;
  std::string advertised;
};

/// Listens where the options say, or else the remembered flags, and notes the port in the flags.
Result<MemberPort> take_port(const NodeOptions& options, msg::MemberFlags& flags);

/// `bound` is the listener's numeric address, `advertise` the flag, and `outside` an address of
/// this host, if it has any but loopback.
Result<std::string> choose_advertised(const Endpoint& bound, const std::string& advertise,
                                      const std::optional<std::string>& outside);

/// This host's name, up to its first dot.
std::string short_host_name();

}  // namespace mesh
