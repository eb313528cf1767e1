// Compiles CUDA source with NVRTC, which is loaded when it is needed. MESH_NVRTC may name its file.
//
// An error in the source is Cause::bad_program, with the compiler's own lines. A host without a
// fitting NVRTC is Cause::unsupported.
#pragma once

#include <cstdint>
#include <string>

#include "gpu/program.hpp"

namespace mesh::gpu {

/// Machine code, or PTX for a card that is newer than the compiler.
Checked<std::string> compile_for(std::uint32_t capability, std::uint32_t cuda_version,
                                 const Program& program, const std::string& cache);

/// PTX for the newest card, which has every feature that a source might use.
Checked<std::string> compile_for_any_card(const Program& program);

}  // namespace mesh::gpu
