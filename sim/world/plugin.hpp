// Stands in for a plugin and its process.
#pragma once

#include <memory>

#include "base/actor.hpp"

namespace mesh::sim {

/// Its setup says what it does: `crash` or `hang` at each question, or else it rejects the members
/// whose names match it as a pattern.
std::unique_ptr<Actor> make_plugin();

}  // namespace mesh::sim
