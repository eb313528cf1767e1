// The benchmarks' findings as text.
#pragma once

#include <string>

#include "benchmark.hpp"

namespace mesh::bench {

/// A Markdown table, then the rows' notes.
std::string table_of(const Rows& rows);

/// The processor, memory and kernel, and the file system that the members write to.
std::string hardware();

}  // namespace mesh::bench
