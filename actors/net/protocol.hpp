// The magic number and the versions of the protocol between members.
#pragma once

#include <fmt/core.h>

#include <cstdint>
#include <string>

namespace mesh {

/// "mesh", as its bytes lie on the wire.
constexpr std::uint32_t protocol_magic = 0x6873656d;

/// The versions that one side speaks.
struct ProtocolRange {
  std::uint32_t oldest = 1;
  std::uint32_t newest = 1;

  bool overlaps(const ProtocolRange& other) const {
    return oldest <= other.newest && other.oldest <= newest;
  }
  std::string text() const {
    return oldest == newest ? fmt::format("protocol version {}", oldest)
                            : fmt::format("protocol versions {} to {}", oldest, newest);
  }
};

}  // namespace mesh
