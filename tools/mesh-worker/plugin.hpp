// Runs a scheduling plugin.
#pragma once

#include "assignment.hpp"
#include "schema/plugins.hpp"

namespace mesh::worker {

/// Answers the actor's questions until it goes. A process of root's first becomes `nobody`.
[[noreturn]] void serve_plugin(Assignment& task, const msg::PluginStart& start);

}  // namespace mesh::worker
