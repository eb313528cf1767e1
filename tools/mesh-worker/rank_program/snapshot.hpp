// At a safe point, gets the view into its checkpoint with as short a pause as memory allows.
#pragma once

#include <cstdint>
#include <string>

#include "rank_program/page.hpp"

namespace mesh::worker {

/// A large view is written by a copy of this process, which becomes a child of the worker's. The
/// page says how it went. `mem_bytes` is the job's --mem, or 0.
void snapshot_view(ByteView view, const std::string& path, std::uint64_t mem_bytes, RankPage& page);

}  // namespace mesh::worker
