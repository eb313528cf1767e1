// The part of the CUDA driver API that mesh uses, declared here so that no toolkit is needed.
// tests/unit/gpu/declarations_test.cpp compares it with cuda.h.
#pragma once

#include <array>
#include <cstddef>

namespace mesh::gpu::cuda {

using Status = int;
using Device = int;
using Address = unsigned long long;
using Context = struct OpaqueContext*;
using Module = struct OpaqueModule*;
using Function = struct OpaqueFunction*;
using Stream = struct OpaqueStream*;
using Event = struct OpaqueEvent*;
using Uuid = std::array<unsigned char, 16>;
using SharedBytesOf = std::size_t (*)(int);

constexpr const char* library = "libcuda.so.1";

// X(our name, the header's, value)
#define MESH_CUDA_CONSTANTS(X)                                                          \
  X(success, CUDA_SUCCESS, 0)                                                           \
  X(invalid_value, CUDA_ERROR_INVALID_VALUE, 1)                                         \
  X(out_of_memory, CUDA_ERROR_OUT_OF_MEMORY, 2)                                         \
  X(not_initialized, CUDA_ERROR_NOT_INITIALIZED, 3)                                     \
  X(stub_library, CUDA_ERROR_STUB_LIBRARY, 34)                                          \
  X(needs_newer_driver, CUDA_ERROR_CALL_REQUIRES_NEWER_DRIVER, 36)                      \
  X(device_unavailable, CUDA_ERROR_DEVICE_UNAVAILABLE, 46)                              \
  X(no_device, CUDA_ERROR_NO_DEVICE, 100)                                               \
  X(invalid_device, CUDA_ERROR_INVALID_DEVICE, 101)                                     \
  X(invalid_image, CUDA_ERROR_INVALID_IMAGE, 200)                                       \
  X(invalid_context, CUDA_ERROR_INVALID_CONTEXT, 201)                                   \
  X(no_binary_for_gpu, CUDA_ERROR_NO_BINARY_FOR_GPU, 209)                               \
  X(ecc_uncorrectable, CUDA_ERROR_ECC_UNCORRECTABLE, 214)                               \
  X(invalid_ptx, CUDA_ERROR_INVALID_PTX, 218)                                           \
  X(nvlink_uncorrectable, CUDA_ERROR_NVLINK_UNCORRECTABLE, 220)                         \
  X(jit_not_found, CUDA_ERROR_JIT_COMPILER_NOT_FOUND, 221)                              \
  X(unsupported_ptx_version, CUDA_ERROR_UNSUPPORTED_PTX_VERSION, 222)                   \
  X(jit_disabled, CUDA_ERROR_JIT_COMPILATION_DISABLED, 223)                             \
  X(invalid_source, CUDA_ERROR_INVALID_SOURCE, 300)                                     \
  X(symbol_not_found, CUDA_ERROR_SHARED_OBJECT_SYMBOL_NOT_FOUND, 302)                   \
  X(invalid_handle, CUDA_ERROR_INVALID_HANDLE, 400)                                     \
  X(not_found, CUDA_ERROR_NOT_FOUND, 500)                                               \
  X(not_ready, CUDA_ERROR_NOT_READY, 600)                                               \
  X(illegal_address, CUDA_ERROR_ILLEGAL_ADDRESS, 700)                                   \
  X(out_of_resources, CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES, 701)                          \
  X(launch_failed, CUDA_ERROR_LAUNCH_FAILED, 719)                                       \
  X(driver_mismatch, CUDA_ERROR_SYSTEM_DRIVER_MISMATCH, 803)                            \
  X(threads_per_block, CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK, 1)                    \
  X(shared_per_block, CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK, 8)               \
  X(multiprocessors, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, 16)                      \
  X(pci_bus, CU_DEVICE_ATTRIBUTE_PCI_BUS_ID, 33)                                        \
  X(pci_device, CU_DEVICE_ATTRIBUTE_PCI_DEVICE_ID, 34)                                  \
  X(pci_domain, CU_DEVICE_ATTRIBUTE_PCI_DOMAIN_ID, 50)                                  \
  X(threads_per_multiprocessor, CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR, 39) \
  X(capability_major, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, 75)                 \
  X(capability_minor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, 76)                 \
  X(context_blocking_sync, CU_CTX_SCHED_BLOCKING_SYNC, 4)                               \
  X(stream_non_blocking, CU_STREAM_NON_BLOCKING, 1)                                     \
  X(event_blocking_sync, CU_EVENT_BLOCKING_SYNC, 1)                                     \
  X(event_disable_timing, CU_EVENT_DISABLE_TIMING, 2)                                   \
  X(jit_error_log, CU_JIT_ERROR_LOG_BUFFER, 5)                                          \
  X(jit_error_log_bytes, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES, 6)

// X(the name in the documentation, the symbol that cuda.h turns it into, parameters). The library
// also has the plain names, but those are earlier functions with other parameters. Drivers have all
// of these from CUDA 11.4 on.
#define MESH_CUDA_FUNCTIONS(X)                                                               \
  X(cuGetErrorName, cuGetErrorName, (Status, const char**))                                  \
  X(cuGetErrorString, cuGetErrorString, (Status, const char**))                              \
  X(cuDriverGetVersion, cuDriverGetVersion, (int*))                                          \
  X(cuInit, cuInit, (unsigned))                                                              \
  X(cuDeviceGetCount, cuDeviceGetCount, (int*))                                              \
  X(cuDeviceGet, cuDeviceGet, (Device*, int))                                                \
  X(cuDeviceGetName, cuDeviceGetName, (char*, int, Device))                                  \
  X(cuDeviceGetUuid, cuDeviceGetUuid_v2, (Uuid*, Device))                                    \
  X(cuDeviceTotalMem, cuDeviceTotalMem_v2, (std::size_t*, Device))                           \
  X(cuDeviceGetAttribute, cuDeviceGetAttribute, (int*, int, Device))                         \
  X(cuDevicePrimaryCtxSetFlags, cuDevicePrimaryCtxSetFlags_v2, (Device, unsigned))           \
  X(cuDevicePrimaryCtxRetain, cuDevicePrimaryCtxRetain, (Context*, Device))                  \
  X(cuDevicePrimaryCtxRelease, cuDevicePrimaryCtxRelease_v2, (Device))                       \
  X(cuCtxSetCurrent, cuCtxSetCurrent, (Context))                                             \
  X(cuModuleLoadDataEx, cuModuleLoadDataEx, (Module*, const void*, unsigned, int*, void**))  \
  X(cuModuleUnload, cuModuleUnload, (Module))                                                \
  X(cuModuleGetFunction, cuModuleGetFunction, (Function*, Module, const char*))              \
  X(cuOccupancyMaxPotentialBlockSize, cuOccupancyMaxPotentialBlockSize,                      \
    (int*, int*, Function, SharedBytesOf, std::size_t, int))                                 \
  X(cuMemGetInfo, cuMemGetInfo_v2, (std::size_t*, std::size_t*))                             \
  X(cuMemAlloc, cuMemAlloc_v2, (Address*, std::size_t))                                      \
  X(cuMemFree, cuMemFree_v2, (Address))                                                      \
  X(cuMemHostAlloc, cuMemHostAlloc, (void**, std::size_t, unsigned))                         \
  X(cuMemFreeHost, cuMemFreeHost, (void*))                                                   \
  X(cuMemsetD8Async, cuMemsetD8Async, (Address, unsigned char, std::size_t, Stream))         \
  X(cuMemcpyHtoDAsync, cuMemcpyHtoDAsync_v2, (Address, const void*, std::size_t, Stream))    \
  X(cuMemcpyDtoHAsync, cuMemcpyDtoHAsync_v2, (void*, Address, std::size_t, Stream))          \
  X(cuStreamCreateWithPriority, cuStreamCreateWithPriority, (Stream*, unsigned, int))        \
  X(cuStreamWaitEvent, cuStreamWaitEvent, (Stream, Event, unsigned))                         \
  X(cuStreamDestroy, cuStreamDestroy_v2, (Stream))                                           \
  X(cuStreamSynchronize, cuStreamSynchronize, (Stream))                                      \
  X(cuEventCreate, cuEventCreate, (Event*, unsigned))                                        \
  X(cuEventDestroy, cuEventDestroy_v2, (Event))                                              \
  X(cuEventRecord, cuEventRecord, (Event, Stream))                                           \
  X(cuEventQuery, cuEventQuery, (Event))                                                     \
  X(cuEventSynchronize, cuEventSynchronize, (Event))                                         \
  X(cuLaunchKernel, cuLaunchKernel,                                                          \
    (Function, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, Stream, \
     void**, void**))

// From CUDA 12.4 on.
#define MESH_CUDA_OPTIONAL_FUNCTIONS(X) \
  X(cuFuncGetParamInfo, cuFuncGetParamInfo, (Function, std::size_t, std::size_t*, std::size_t*))

// NOLINTBEGIN(bugprone-macro-parentheses): these are names and parameter lists.
#define MESH_DECLARE(name, theirs, value) constexpr int name = value;
MESH_CUDA_CONSTANTS(MESH_DECLARE)
#undef MESH_DECLARE

struct Api {
#define MESH_DECLARE(name, symbol, parameters) Status(*name) parameters = nullptr;
  MESH_CUDA_FUNCTIONS(MESH_DECLARE)
  MESH_CUDA_OPTIONAL_FUNCTIONS(MESH_DECLARE)
#undef MESH_DECLARE
};
// NOLINTEND(bugprone-macro-parentheses)

}  // namespace mesh::gpu::cuda
