/* The kernel with which mesh finds what has changed in a view in device memory. The kernels of a
 * GPU service include this file, in one source. It needs no header of the host's.
 */
#ifndef MESH_GPU_VIEW_H
#define MESH_GPU_VIEW_H

/* NOLINTBEGIN(modernize-*,readability-implicit-bool-conversion): this is C. */
#include "mesh/gpu.h"

#define MESH_VIEW_PAGE_BYTES 4096

/* A thread takes each page: it sets `changed` to whether the page's sum differs from that in
 * `sums`, which it then replaces. */
typedef struct mesh_view_pages {
  const void* first;
  unsigned long long count;
  unsigned long long* sums;
  unsigned char* changed;
} mesh_view_pages;

#ifdef __CUDACC__
struct alignas(16) mesh_view_pair {
  unsigned long long low;
  unsigned long long high;
};

/* It maps no two values to one, so a change of a single word always changes the sum. */
static __device__ inline unsigned long long mesh_view_mix(unsigned long long bits) {
  bits = (bits ^ (bits >> 30)) * 0xBF58476D1CE4E5B9ULL;
  bits = (bits ^ (bits >> 27)) * 0x94D049BB133111EBULL;
  return bits ^ (bits >> 31);
}

extern "C" __global__ void mesh_view_scan(mesh_view_pages pages) {
  const unsigned long long page = (unsigned long long)blockIdx.x * blockDim.x + threadIdx.x;
  if (page >= pages.count) return;
  const unsigned pairs = MESH_VIEW_PAGE_BYTES / sizeof(mesh_view_pair);
  const mesh_view_pair* words = (const mesh_view_pair*)pages.first + page * pairs;
  unsigned long long sum = 0x9E3779B97F4A7C15ULL;
  for (unsigned at = 0; at < pairs; ++at) {
    const mesh_view_pair pair = words[at];
    sum = mesh_view_mix(mesh_view_mix(sum ^ pair.low) ^ pair.high);
  }
  pages.changed[page] = sum != pages.sums[page];
  pages.sums[page] = sum;
}
#endif

/* NOLINTEND(modernize-*,readability-implicit-bool-conversion) */

#endif
