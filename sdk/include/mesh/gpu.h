/* The ABI between mesh and a GPU program. It includes nothing, so that NVRTC can compile it.
 *
 * A GPU program is a .fatbin, .ptx or .cu file that defines the kernel
 *
 *   extern "C" __global__ void mesh_gpu_run(mesh_gpu_batch batch);
 *
 * and, if it needs one, a kernel that is run once on each card, by one thread:
 *
 *   extern "C" __global__ void mesh_gpu_setup(mesh_gpu_job* job);
 *
 * Structs only grow into their `reserved` fields, which are zero until then.
 */
#ifndef MESH_GPU_H
#define MESH_GPU_H

/* NOLINTBEGIN(modernize-*,readability-implicit-bool-conversion): this is C. */

/* Marks a function that the CPU and the GPU share. */
#ifdef __CUDACC__
#define MESH_SHARED __host__ __device__
#else
#define MESH_SHARED
#endif

#define MESH_GPU_STATE_BYTES 65536
#define MESH_GPU_ERROR_BYTES 256
#define MESH_GPU_REASONS 15
#define MESH_GPU_REASON_BYTES 128

typedef struct mesh_gpu_job {
  /* The job's --op and --setup. The text ends with a NUL. */
  long long op;
  const char* text;
  /* MESH_GPU_STATE_BYTES of zeros, aligned to 256. Batches see what setup leaves there. */
  void* state;

  /* Setup may change these. How many threads work on each item; at first 1. */
  unsigned threads_per_item;
  /* The size of each item's payload; at first 0. */
  unsigned payload_bytes;
  /* A C string here fails the job. */
  char error[MESH_GPU_ERROR_BYTES];
  unsigned long long reserved[8];
} mesh_gpu_job;

/* The different reasons for which items of one batch have failed, each known by its address. */
typedef struct mesh_gpu_reasons {
  unsigned long long addresses[MESH_GPU_REASONS];
  char texts[MESH_GPU_REASONS][MESH_GPU_REASON_BYTES];
} mesh_gpu_reasons;

/* Items numbered first, first + step, ... The grid has one dimension, and at least
 * count * threads_per_item threads. */
typedef struct mesh_gpu_batch {
  unsigned long long first;
  unsigned long long step;
  unsigned long long count;
  unsigned threads_per_item;
  unsigned payload_bytes;
  const void* state;
  /* The result of the item at index i goes in values[i], which starts as 0, and its payload at
   * payloads + i * payload_bytes. */
  long long* values;
  unsigned char* payloads;
  /* For mesh_gpu_fail. */
  unsigned char* failed;
  mesh_gpu_reasons* reasons;
  unsigned long long reserved[6];
} mesh_gpu_batch;

#ifdef __CUDACC__
/* Which item of the batch this thread works on, and which of that item's threads it is. False for
 * a thread that has nothing to do. */
static __device__ inline bool mesh_gpu_place(const mesh_gpu_batch& batch, unsigned long long* index,
                                             unsigned* lane) {
  const unsigned long long thread = (unsigned long long)blockIdx.x * blockDim.x + threadIdx.x;
  *index = batch.threads_per_item == 1 ? thread : thread / batch.threads_per_item;
  *lane = (unsigned)(thread - *index * batch.threads_per_item);
  return *index < batch.count;
}

static __device__ inline unsigned long long mesh_gpu_number(const mesh_gpu_batch& batch,
                                                            unsigned long long index) {
  return batch.first + index * batch.step;
}

/* Fails the item, whatever its value. `why` is a string literal, and is cut to fit. */
static __device__ inline void mesh_gpu_fail(const mesh_gpu_batch& batch, unsigned long long index,
                                            const char* why) {
  const unsigned long long address = (unsigned long long)why;
  unsigned place = 0;
  for (; place < MESH_GPU_REASONS; ++place) {
    const unsigned long long before = atomicCAS(&batch.reasons->addresses[place], 0ULL, address);
    for (unsigned at = 0; before == 0 && at < MESH_GPU_REASON_BYTES && why[at] != 0; ++at) {
      batch.reasons->texts[place][at] = why[at];
    }
    if (before == 0 || before == address) break;
  }
  batch.failed[index] = (unsigned char)(place + 1);
}
#endif

/* NOLINTEND(modernize-*,readability-implicit-bool-conversion) */

#endif
