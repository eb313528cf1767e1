// The versions that several concerns share, and the words with which a newer format is refused.
#pragma once

#include <cstdint>
#include <string_view>

#include "base/error.hpp"

namespace mesh {

/// Of the database and of all its rows, also where those travel in a snapshot or a backup.
constexpr std::uint32_t state_format = 1;

/// Of a member's Unix socket. A client gives its own as the key of each frame's sender.
constexpr std::uint64_t socket_protocol = 1;

/// The last argument of mesh-worker. It stands for the frames and the memory that a worker shares
/// with its member, which must be the same on both sides.
constexpr std::string_view worker_protocol_option = "--protocol=";
constexpr std::uint32_t worker_protocol = 1;

/// `what` is a path, or as in "the checkpoint".
inline Error newer_format(std::string_view what, std::uint64_t found, std::uint64_t own) {
  return failure("{} has format {}, and this mesh reads {}; use the newer mesh that wrote it", what,
                 found, own);
}

}  // namespace mesh
