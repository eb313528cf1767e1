// The options by which work takes its place in a shared fleet: its queue, its resources, its turn.
#pragma once

#include <vector>

#include "input/arguments.hpp"
#include "schema/work.hpp"

namespace mesh::cli {

// Services take these three too.
constexpr Option queue_option{"queue", "NAME", "Its queue; `mesh queues` lists them", 'q'};
constexpr Option project_option{"project", "NAME", "The project that it is charged to"};
constexpr Option resource_option{
    "resource", "NAME=N", "A named resource that it needs, such as scratch=0.5; may be repeated",
    '\0', true};

std::vector<Option> sharing_options();

/// Comes after --cpus has been read, which --cores replaces.
Result<> read_sharing(const Arguments& arguments, msg::JobSpec& spec);

}  // namespace mesh::cli
