// collatz.cpp for a GPU: a thread for each item. Where that fails an item, this returns a negative
// number.
#include "collatz.hpp"

extern "C" __global__ void mesh_gpu_run(mesh_gpu_batch batch) {
  unsigned long long index = 0;
  unsigned lane = 0;
  if (!mesh_gpu_place(batch, &index, &lane)) return;
  batch.values[index] = collatz::steps_of(mesh_gpu_number(batch, index));
}
