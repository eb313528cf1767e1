// How a simulated client puts a blob on a majority of voters.
#pragma once

#include <functional>
#include <string>

#include "world/world.hpp"

namespace mesh::sim {

/// Starts over at any member until it has worked.
void upload(World& world, const std::string& content, std::function<void()> then);

}  // namespace mesh::sim
