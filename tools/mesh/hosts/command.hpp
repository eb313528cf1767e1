// What `up` and `down` do when they are given --hosts.
#pragma once

#include "commands/command.hpp"

namespace mesh::cli::hosts {

/// Each adds its options to the command's own.
std::vector<Option> with_up_options(std::vector<Option> options);
std::vector<Option> with_down_options(std::vector<Option> options);

/// Whether --hosts was given, or an option that makes sense only with it.
bool is_meant(const Arguments& arguments);

Result<Exit> up(const Invocation& call);
Result<Exit> down(const Invocation& call);

}  // namespace mesh::cli::hosts
