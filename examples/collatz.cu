// collatz.cpp for a GPU: a thread for each item.
#include "collatz.hpp"

extern "C" __global__ void mesh_gpu_run(mesh_gpu_batch batch) {
  unsigned long long index = 0;
  unsigned lane = 0;
  if (!mesh_gpu_place(batch, &index, &lane)) return;
  const long long steps = collatz::steps_of(mesh_gpu_number(batch, index));
  if (steps == collatz::never_ends) mesh_gpu_fail(batch, index, "0 never reaches 1");
  if (steps == collatz::outgrew_128_bits) {
    mesh_gpu_fail(batch, index, "the sequence outgrew 128 bits");
  }
  batch.values[index] = steps;
}
