// The part of NVML that mesh uses. tests/unit/gpu/declarations_test.cpp compares it with nvml.h.
#pragma once

namespace mesh::gpu::nvml {

using Status = int;
using Device = struct OpaqueDevice*;

struct Utilization {
  unsigned gpu;
  unsigned memory;
};

struct Memory {
  unsigned long long total;
  unsigned long long free;
  unsigned long long used;
};

struct Process {
  unsigned pid;
  unsigned long long used_bytes;
};

constexpr const char* library = "libnvidia-ml.so.1";
constexpr Status success = 0;
constexpr Status insufficient_size = 7;

// X(name, symbol, parameters). Processes are listed by the first version of that function, which
// every driver has.
#define MESH_NVML_FUNCTIONS(X)                                          \
  X(init, nvmlInit_v2, ())                                              \
  X(find, nvmlDeviceGetHandleByUUID, (const char*, Device*))            \
  X(utilization, nvmlDeviceGetUtilizationRates, (Device, Utilization*)) \
  X(memory, nvmlDeviceGetMemoryInfo, (Device, Memory*))                 \
  X(computing, nvmlDeviceGetComputeRunningProcesses, (Device, unsigned*, Process*))

struct Api {
// NOLINTNEXTLINE(bugprone-macro-parentheses): these are names and parameter lists.
#define MESH_DECLARE(name, symbol, parameters) Status(*name) parameters = nullptr;
  MESH_NVML_FUNCTIONS(MESH_DECLARE)
#undef MESH_DECLARE
};

}  // namespace mesh::gpu::nvml
