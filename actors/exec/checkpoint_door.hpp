// How `mesh checkpoint` reaches the worker of its rank: by a socket beside MESH_CHECKPOINT_DIR.
//
// The worker serves one caller at a time. The caller sends a RankMark with no path, and gets it
// back with a path to pack the folder into, or RankMarked with a refusal. When it has packed, it
// sends that RankMark again, and gets RankMarked.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>

#include "base/descriptor.hpp"
#include "base/error.hpp"

namespace mesh {

constexpr std::size_t max_checkpoint_name_bytes = 64;
constexpr std::size_t max_door_frame_bytes = std::size_t{16} << 10U;

/// Letters, digits and `.`, `_`, `-`, `:`, `=`, so that it is safe in a script or on a terminal.
bool is_checkpoint_name(std::string_view name);

/// Both take the checkpoint folder, whose path may be longer than a socket's. The listener never
/// blocks.
Result<Descriptor> listen_beside(const std::string& folder);
Result<Descriptor> connect_beside(const std::string& folder);

}  // namespace mesh
