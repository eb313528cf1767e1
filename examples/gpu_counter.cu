// The kernels of gpu_counter.cpp.
#include <mesh/gpu_view.h>

namespace {

using Word = unsigned long long;

__device__ Word own_thread() {
  return static_cast<Word>(blockIdx.x) * blockDim.x + threadIdx.x;
}

}  // namespace

extern "C" __global__ void counter_add(Word* word, Word amount) {
  *word += amount;
}

extern "C" __global__ void counter_scramble(Word* first, Word count, Word stride,
                                            const Word* draws) {
  const Word seed = mesh_view_mix(*draws);
  for (Word at = own_thread(); at < count; at += static_cast<Word>(gridDim.x) * blockDim.x) {
    first[at * stride] ^= mesh_view_mix(seed + at);
  }
}

extern "C" __global__ void counter_digest(const Word* words, Word count, Word* sums, Word threads) {
  if (own_thread() >= threads) return;
  Word sum = 0;
  for (Word at = own_thread(); at < count; at += threads) {
    sum += mesh_view_mix(words[at] + mesh_view_mix(at));
  }
  sums[own_thread()] = sum;
}
