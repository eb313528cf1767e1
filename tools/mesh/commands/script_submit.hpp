// `run` and `submit` with --script.
#pragma once

#include "commands/command.hpp"

namespace mesh::cli {

/// Performs the command `name`. With --script, it does so as if the script's options were typed.
Result<Exit> perform_with_script(const Invocation& call, std::string_view name,
                                 std::vector<Option> (*options)(),
                                 Result<Exit> (*perform)(const Invocation&));

}  // namespace mesh::cli
