// A GPU program that has been set up for a job: the host's side of the ABI in mesh/gpu.h.
#pragma once

#include <mesh/gpu.h>

#include <cstdint>
#include <string>

#include "gpu/card.hpp"

namespace mesh::gpu {

/// Where on the card the items of one launch leave what they make.
struct ItemBuffers {
  DeviceMemory values;
  DeviceMemory payloads;
  /// A byte for each item, which is zero unless it has failed.
  DeviceMemory failed;
  DeviceMemory reasons;
};

/// Valid while its Module lives.
class JobKernel {
 public:
  /// Runs the program's setup kernel, if it has one.
  static Checked<JobKernel> set_up(const Module& module, std::int64_t op, const std::string& text);

  std::size_t payload_bytes() const { return job_.payload_bytes; }
  /// Of the card's memory.
  std::size_t bytes_per_item() const { return sizeof(std::int64_t) + 1 + payload_bytes(); }
  /// How many items the card runs at once.
  std::uint64_t width() const;
  /// How many items one grid can hold.
  std::uint64_t most_items() const;

  /// With `failed` and `reasons` cleared, in the stream's order.
  Checked<ItemBuffers> allocate(const Stream& stream, std::uint64_t items) const;
  /// The first of these items uses the buffers at `index`. Their values must be zero.
  Checked<> launch(const Stream& stream, const msg::Segment& numbers, const ItemBuffers& buffers,
                   std::uint64_t index) const;

 private:
  Checked<> run_setup(const Kernel& setup, const Stream& stream, const std::string& text);

  Kernel run_;
  DeviceMemory state_;
  DeviceMemory text_;
  mesh_gpu_job job_{};
};

}  // namespace mesh::gpu
