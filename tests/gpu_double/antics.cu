// A GPU program for tests. Item n returns n, and the letters of --setup add to that:
//   s  only multiples of --op return it     f  multiples of --op fail
//   p  four threads add it up, and each writes n + its lane into the payload
//   e  the setup fails                      c  the setup faults
#include <mesh/gpu.h>

struct Antics {
  unsigned long long op;
  bool has[128];
};

extern "C" __global__ void mesh_gpu_setup(mesh_gpu_job* job) {
  Antics& antics = *static_cast<Antics*>(job->state);
  antics.op = job->op;
  for (const char* letter = job->text; *letter != 0; ++letter) antics.has[*letter & 127] = true;
  if (antics.has[int{'p'}]) {
    job->threads_per_item = 4;
    job->payload_bytes = 4 * sizeof(unsigned);
  }
  for (int at = 0; antics.has[int{'e'}] && at < 8; ++at) job->error[at] = "no scene"[at];
  if (antics.has[int{'c'}]) __trap();
}

extern "C" __global__ void mesh_gpu_run(mesh_gpu_batch batch) {
  unsigned long long index = 0;
  unsigned lane = 0;
  if (!mesh_gpu_place(batch, &index, &lane)) return;
  const Antics& antics = *static_cast<const Antics*>(batch.state);
  const unsigned long long number = mesh_gpu_number(batch, index);
  const bool multiple = antics.op != 0 && number % antics.op == 0;
  if (antics.has[int{'f'}] && multiple)
    mesh_gpu_fail(batch, index, number % 2 == 0 ? "even" : "odd");
  if (antics.has[int{'s'}] && !multiple) return;
  atomicAdd(reinterpret_cast<unsigned long long*>(batch.values + index), number);
  if (batch.payload_bytes == 0) return;
  reinterpret_cast<unsigned*>(batch.payloads + index * batch.payload_bytes)[lane] = number + lane;
}
