// The part of NVRTC that mesh uses. tests/unit/gpu/declarations_test.cpp compares it with nvrtc.h.
#pragma once

#include <cstddef>

namespace mesh::gpu::nvrtc {

using Status = int;
using Program = struct OpaqueProgram*;

constexpr Status success = 0;
constexpr Status out_of_memory = 1;
constexpr Status compilation_failed = 6;

// X(name, symbol, parameters)
#define MESH_NVRTC_FUNCTIONS(X)                                                        \
  X(version, nvrtcVersion, (int*, int*))                                               \
  X(count_architectures, nvrtcGetNumSupportedArchs, (int*))                            \
  X(architectures, nvrtcGetSupportedArchs, (int*))                                     \
  X(create, nvrtcCreateProgram,                                                        \
    (Program*, const char*, const char*, int, const char* const*, const char* const*)) \
  X(destroy, nvrtcDestroyProgram, (Program*))                                          \
  X(compile, nvrtcCompileProgram, (Program, int, const char* const*))                  \
  X(log_size, nvrtcGetProgramLogSize, (Program, std::size_t*))                         \
  X(log, nvrtcGetProgramLog, (Program, char*))                                         \
  X(ptx_size, nvrtcGetPTXSize, (Program, std::size_t*))                                \
  X(ptx, nvrtcGetPTX, (Program, char*))                                                \
  X(cubin_size, nvrtcGetCUBINSize, (Program, std::size_t*))                            \
  X(cubin, nvrtcGetCUBIN, (Program, char*))

struct Api {
// NOLINTNEXTLINE(bugprone-macro-parentheses): these are names and parameter lists.
#define MESH_DECLARE(name, symbol, parameters) Status(*name) parameters = nullptr;
  MESH_NVRTC_FUNCTIONS(MESH_DECLARE)
#undef MESH_DECLARE
  const char* (*error_text)(Status) = nullptr;
};

}  // namespace mesh::gpu::nvrtc
