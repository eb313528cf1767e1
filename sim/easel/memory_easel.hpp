// The real easel, over a member's blob files in memory.
#pragma once

#include <map>
#include <memory>
#include <string>

#include "blob_disk/memory_blobs.hpp"
#include "images/canvas.hpp"

namespace mesh::sim {

Bytes stored_form(const Canvas& canvas);

/// The class for Role::easel. In place of a PNG file, it puts the stored form of the sum in
/// `pictures`, which must outlive it.
std::unique_ptr<Actor> make_easel(std::shared_ptr<MemoryBlobs> disk,
                                  std::map<std::string, Bytes>& pictures);

}  // namespace mesh::sim
