// Lets a C++ compiler take CUDA source. Threads run one after another, so there are no barriers.
#pragma once

#include <math.h>  // NOLINT(modernize-deprecated-headers): kernels use the global names.

#include <array>
#include <bit>
#include <cstring>
#include <utility>

#include "twin.hpp"

#define __CUDACC__ 1
#define __global__
#define __device__
#define __host__
#define __constant__
#define __forceinline__ inline
#define __launch_bounds__(...)

struct FakeIndex {
  unsigned x = 0;
  unsigned y = 0;
  unsigned z = 0;
};
static FakeIndex threadIdx;
static FakeIndex blockIdx;
static FakeIndex blockDim;
static FakeIndex gridDim;

template <class T>
T atomicAdd(T* place, std::type_identity_t<T> more) {
  return std::exchange(*place, *place + more);
}
template <class T>
T atomicXor(T* place, std::type_identity_t<T> bits) {
  return std::exchange(*place, *place ^ bits);
}
template <class T>
T atomicMax(T* place, std::type_identity_t<T> other) {
  return std::exchange(*place, *place < other ? other : *place);
}
template <class T>
T atomicCAS(T* place, std::type_identity_t<T> expected, std::type_identity_t<T> wanted) {
  return std::exchange(*place, *place == expected ? wanted : *place);
}
inline void __threadfence() {}
[[noreturn]] inline void __trap() {
  __builtin_trap();
}
inline unsigned __float_as_uint(float value) {
  return std::bit_cast<unsigned>(value);
}
inline float __uint_as_float(unsigned bits) {
  return std::bit_cast<float>(bits);
}

namespace fake {

template <auto Kernel, class... Parameters, std::size_t... Index>
void run_grid(unsigned blocks, unsigned threads, void** arguments,
              std::index_sequence<Index...> /*indices*/) {
  gridDim = {blocks, 1, 1};
  blockDim = {threads, 1, 1};
  // Backwards, since a card promises no order.
  for (blockIdx.x = blocks; blockIdx.x-- > 0;) {
    for (threadIdx.x = threads; threadIdx.x-- > 0;) {
      Kernel(*static_cast<Parameters*>(arguments[Index])...);
    }
  }
}

template <auto Kernel, class... Parameters>
TwinKernel twin_of(void (* /*kernel*/)(Parameters...)) {
  static constexpr std::array<std::size_t, sizeof...(Parameters)> sizes{sizeof(Parameters)...};
  return {sizes.size(), sizes.data(), [](unsigned blocks, unsigned threads, void** arguments) {
            run_grid<Kernel, Parameters...>(blocks, threads, arguments,
                                            std::index_sequence_for<Parameters...>{});
          }};
}

}  // namespace fake

#define MESH_TWIN_KERNEL(name)                                                           \
  extern "C" __attribute__((visibility("default"))) const fake::TwinKernel twin_##name = \
      fake::twin_of<name>(name);
