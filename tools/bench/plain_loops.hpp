// The floors of items: the same work on two threads, with nothing around it.
#pragma once

#include <cstdint>
#include <string>

namespace mesh::bench {

/// The same example program and the same calls as in a worker. The threads take the items from one
/// counter, so neither waits for the other.
double plain_program_seconds(const std::string& program, const std::string& setup,
                             std::uint64_t items);

/// posix_spawn and waitpid alone: no pipes, no session, and no record.
double plain_spawn_seconds(std::string path, std::uint64_t items);

}  // namespace mesh::bench
