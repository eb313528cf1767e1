// `mesh __names KIND`, by which the shells' completion learns what a fleet holds.
#pragma once

#include "commands/catalog.hpp"

namespace mesh::cli {

constexpr std::string_view names_command_word = "__names";

/// Prints a line for each job, member, service or queue: its name, a tab and a few words on it.
/// Somebody waits at a prompt, so it starts no member and waits for none.
Result<> print_names(const Words& words, Console& console, const Installation& installation);

}  // namespace mesh::cli
