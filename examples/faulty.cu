// A GPU program with a bug, to see mesh find it: the item that --op names writes through a stray
// pointer or, with `--setup hang`, never ends. Every other item n returns 3n + 1.
#include <mesh/gpu.h>

struct Bug {
  unsigned long long item;
  int hangs;
  /// Null, which the compiler cannot know.
  long long* stray;
};

extern "C" __global__ void mesh_gpu_setup(mesh_gpu_job* job) {
  *static_cast<Bug*>(job->state) = {static_cast<unsigned long long>(job->op), job->text[0] == 'h',
                                    nullptr};
}

extern "C" __global__ void mesh_gpu_run(mesh_gpu_batch batch) {
  unsigned long long index = 0;
  unsigned lane = 0;
  if (!mesh_gpu_place(batch, &index, &lane)) return;
  const volatile Bug& bug = *static_cast<const Bug*>(batch.state);
  const unsigned long long number = mesh_gpu_number(batch, index);
  if (number == bug.item) {
    while (bug.hangs != 0) {
    }
    *bug.stray = 1;
  }
  batch.values[index] = static_cast<long long>(3 * number + 1);
}
