// Compares our declarations of NVIDIA's libraries with the toolkit's headers, where those exist.
#include <doctest/doctest.h>

#include <string>
#include <type_traits>

#include "gpu/cuda_api.hpp"
#include "gpu/nvml_api.hpp"
#include "gpu/nvrtc_api.hpp"

namespace mesh::gpu {
namespace {

/// All that a calling convention sees of a type, and of what it points to.
template <class T>
std::string shape() {
  using Plain = std::remove_cv_t<T>;
  if constexpr (std::is_pointer_v<Plain>) {
    return shape<std::remove_pointer_t<Plain>>() + "*";
  } else if constexpr (std::is_function_v<Plain> || !requires { sizeof(Plain); }) {
    return "opaque";
  } else {
    return (std::is_class_v<Plain> ? "struct" : "integer") + std::to_string(sizeof(Plain));
  }
}

template <class Returned, class... Parameters>
std::string signature(Returned (* /*function*/)(Parameters...)) {
  return (shape<Returned>() + ... + (" " + shape<Parameters>()));
}

}  // namespace
}  // namespace mesh::gpu

#define MESH_TEXT(word) #word
#define MESH_SAME_SHAPE(name, symbol, parameters) \
  CHECK_MESSAGE(signature(Api{}.name) == signature(decltype(&(symbol)){}), #symbol);

#if __has_include(<cuda.h>)
#include <cuda.h>

namespace mesh::gpu::cuda {

TEST_CASE("the driver's functions and constants are those of cuda.h") {
// As an argument of MESH_TEXT, the name has been through the header's macros.
#define MESH_SAME_SYMBOL(name, symbol, parameters) CHECK(std::string{MESH_TEXT(name)} == #symbol);
#define MESH_SAME_CALL(name, symbol, parameters)                                              \
  CHECK_MESSAGE(                                                                              \
      signature(std::add_pointer_t<Status parameters>{}) == signature(decltype(&(symbol)){}), \
      #symbol);
#define MESH_SAME_VALUE(name, theirs, value) CHECK((name) == static_cast<int>(theirs));
  MESH_CUDA_FUNCTIONS(MESH_SAME_SYMBOL)
  MESH_CUDA_FUNCTIONS(MESH_SAME_CALL)  // NOLINT(bugprone-macro-parentheses)
  MESH_CUDA_CONSTANTS(MESH_SAME_VALUE)
#if CUDA_VERSION >= 12040
  MESH_CUDA_OPTIONAL_FUNCTIONS(MESH_SAME_SYMBOL)
  MESH_CUDA_OPTIONAL_FUNCTIONS(MESH_SAME_CALL)
#endif
}

}  // namespace mesh::gpu::cuda
#endif

#if __has_include(<nvrtc.h>)
#include <nvrtc.h>

namespace mesh::gpu::nvrtc {

TEST_CASE("NVRTC's functions and constants are those of nvrtc.h") {
  MESH_NVRTC_FUNCTIONS(MESH_SAME_SHAPE)
  MESH_SAME_SHAPE(error_text, nvrtcGetErrorString, ())
  CHECK(success == NVRTC_SUCCESS);
  CHECK(out_of_memory == NVRTC_ERROR_OUT_OF_MEMORY);
  CHECK(compilation_failed == NVRTC_ERROR_COMPILATION);
}

}  // namespace mesh::gpu::nvrtc
#endif

#if __has_include(<nvml.h>)
#define NVML_NO_UNVERSIONED_FUNC_DEFS
#include <nvml.h>

namespace mesh::gpu::nvml {

TEST_CASE("NVML's functions and records are those of nvml.h") {
  MESH_NVML_FUNCTIONS(MESH_SAME_SHAPE)
  CHECK(success == NVML_SUCCESS);
  CHECK(insufficient_size == NVML_ERROR_INSUFFICIENT_SIZE);
  CHECK(offsetof(Utilization, gpu) == offsetof(nvmlUtilization_t, gpu));
  CHECK(offsetof(Memory, free) == offsetof(nvmlMemory_t, free));
  CHECK(sizeof(Process) == sizeof(nvmlProcessInfo_v1_t));
  CHECK(offsetof(Process, pid) == offsetof(nvmlProcessInfo_v1_t, pid));
}

}  // namespace mesh::gpu::nvml
#endif
