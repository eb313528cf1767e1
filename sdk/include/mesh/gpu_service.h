/* The C ABI of a service whose view is in device memory. Valid C99 and C++, for GCC and Clang.
 *
 * It is a service as in service.h that also uses MESH_DECLARE_KERNELS, and it needs no CUDA
 * library. mesh opens its card, loads its kernels and takes the whole of its view limit there.
 * `view` in its mesh_host is then a device address, and `device` is not null.
 *
 * It writes to the view only from the functions that mesh calls. After each, mesh waits for
 * `stream`; work on any other stream must have ended by then. A kernel's fault spoils the whole
 * process, so it is a crash of the service.
 */
#ifndef MESH_GPU_SERVICE_H
#define MESH_GPU_SERVICE_H

/* NOLINTBEGIN(modernize-*,readability-implicit-bool-conversion): this is C. */
#include "mesh/service.h"

#ifdef __cplusplus
extern "C" {
#endif

/* What the card does for a service, in the order of the requests. Each function takes the
 * service's host first, and returns null or else the reason why it failed, which is valid until the
 * next. */
typedef struct mesh_device {
  size_t size;
  /* The CUstream of these functions, for those who call the driver or a library themselves. The
   * card's primary context is current. */
  void* stream;
  const char* name;
  unsigned multiprocessors;

  /* Starts an extern "C" kernel on a grid of one dimension. `arguments` points to each of its
   * parameters, as for cuLaunchKernel. */
  const char* (*launch)(const mesh_host* host, const char* kernel, unsigned blocks,
                        unsigned threads_per_block, void** arguments);
  /* Both have finished when they return. */
  const char* (*read)(const mesh_host* host, void* into, const void* device_from, size_t size);
  const char* (*write)(const mesh_host* host, void* device_into, const void* from, size_t size);
  /* Device memory that is no part of the view, and stays behind. It lasts as the process does. */
  const char* (*allocate)(const mesh_host* host, size_t size, void** device_address);
} mesh_device;

/* A fatbin whose kernels include mesh/gpu_view.h, and then a NUL. */
__attribute__((visibility("default"))) extern const char mesh_service_kernels[];
__attribute__((visibility("default"))) extern const uint64_t mesh_service_kernels_bytes;

/* Embeds the file at `path`, a string literal, as those two. */
#define MESH_DECLARE_KERNELS(path)                       \
  __asm__(                                               \
      ".pushsection .rodata\n"                           \
      ".globl mesh_service_kernels\n"                    \
      ".type mesh_service_kernels, %object\n"            \
      ".balign 64\n"                                     \
      "mesh_service_kernels:\n"                          \
      ".Lmesh_kernels: .incbin \"" path                  \
      "\"\n"                                             \
      ".Lmesh_kernels_end: .byte 0\n"                    \
      ".size mesh_service_kernels, . - .Lmesh_kernels\n" \
      ".globl mesh_service_kernels_bytes\n"              \
      ".type mesh_service_kernels_bytes, %object\n"      \
      ".size mesh_service_kernels_bytes, 8\n"            \
      ".balign 8\n"                                      \
      "mesh_service_kernels_bytes:\n"                    \
      ".quad .Lmesh_kernels_end - .Lmesh_kernels\n"      \
      ".popsection")

#ifdef __cplusplus
}
#endif
/* NOLINTEND(modernize-*,readability-implicit-bool-conversion) */

#endif
