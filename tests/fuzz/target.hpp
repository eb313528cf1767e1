// What a fuzz target defines. It states each property with invariant(), which ends the process.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size);

namespace mesh::fuzz {

/// Inputs to mutate. They are made by code, so that they follow the formats as those change.
std::vector<std::string> seeds();

}  // namespace mesh::fuzz
