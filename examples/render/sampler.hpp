// The random numbers of one path, which depend only on its pixel and on which sample of it this is.
//
// Each pair comes from the first two dimensions of Sobol's sequence, shuffled and scrambled by a
// hash. A pixel's samples so cover every choice evenly, across passes too, and noise falls faster
// than with independent numbers.
#pragma once

#include <mesh/gpu.h>

namespace render {

/// Two numbers in [0, 1).
struct Pair {
  float u = 0;
  float v = 0;
};

MESH_SHARED inline unsigned hash(unsigned bits) {
  bits = (bits ^ (bits >> 16U)) * 0x7feb352dU;
  bits = (bits ^ (bits >> 15U)) * 0x846ca68bU;
  return bits ^ (bits >> 16U);
}

class Sampler {
 public:
  MESH_SHARED Sampler(unsigned pixel, unsigned long long sample)
      : seed_(hash(pixel ^ hash(static_cast<unsigned>(sample >> 32U) + 1))),
        index_(reversed(static_cast<unsigned>(sample))) {}

  MESH_SHARED Pair next() {
    seed_ += 0x9e3779b9U;
    const unsigned key = hash(seed_);
    const unsigned first = reversed(scrambled(index_, key));
    // The second dimension multiplies by Pascal's triangle, modulo 2.
    unsigned second = first ^ (first >> 16U);
    second ^= (second & 0xff00ff00U) >> 8U;
    second ^= (second & 0xf0f0f0f0U) >> 4U;
    second ^= (second & 0xccccccccU) >> 2U;
    second ^= (second & 0xaaaaaaaaU) >> 1U;
    return {fraction(scrambled(first, hash(key + 1))), fraction(scrambled(second, hash(key + 2)))};
  }

 private:
  MESH_SHARED static unsigned reversed(unsigned bits) {
#ifdef __CUDA_ARCH__
    return __brev(bits);
#else
    bits = ((bits & 0x55555555U) << 1U) | ((bits >> 1U) & 0x55555555U);
    bits = ((bits & 0x33333333U) << 2U) | ((bits >> 2U) & 0x33333333U);
    bits = ((bits & 0x0f0f0f0fU) << 4U) | ((bits >> 4U) & 0x0f0f0f0fU);
    return __builtin_bswap32(bits);
#endif
  }

  /// Flips each bit by a hash of the bits below it, which keeps a sequence's strata.
  MESH_SHARED static unsigned scrambled(unsigned bits, unsigned key) {
    bits ^= bits * 0x3d20adeaU;
    bits = (bits + key) * ((key >> 16U) | 1U);
    bits ^= bits * 0x05526c56U;
    return bits ^ (bits * 0x53a22864U);
  }

  /// The lowest bit is the first after the point.
  MESH_SHARED static float fraction(unsigned bits) {
    return static_cast<float>(reversed(bits) >> 8U) * 0x1p-24F;
  }

  unsigned seed_;
  unsigned index_;
};

}  // namespace render
