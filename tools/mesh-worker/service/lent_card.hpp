// The card of a service whose view is in device memory: its kernels, its stream, and the host of
// the ABI in mesh/gpu_service.h.
#pragma once

#include <mesh/gpu_service.h>

#include <map>
#include <string>
#include <vector>

#include "gpu/card.hpp"

namespace mesh::worker {

/// Every copy between the card and the host passes through a pinned buffer of this size.
constexpr std::size_t pinned_bytes = std::size_t{2} << 20U;

class LentCard {
 public:
  LentCard() = default;
  LentCard(const LentCard&) = delete;
  LentCard& operator=(const LentCard&) = delete;
  ~LentCard() = default;

  gpu::Checked<> open(const std::string& uuid, ByteView kernels);

  const mesh_device* offer() const { return &offer_.device; }
  const gpu::Stream& stream() const { return stream_; }
  /// Free for any use between two calls of this class, once the stream has been waited for.
  std::span<std::uint8_t> pinned() const { return pinned_.bytes(); }

  gpu::Checked<gpu::Kernel> kernel(const char* name);
  /// Each has finished when it returns.
  gpu::Checked<> read(std::span<std::uint8_t> into, gpu::cuda::Address from) const;
  gpu::Checked<> write(gpu::cuda::Address into, ByteView from) const;

 private:
  /// A program's requests name only its host, and so its `device`.
  struct Offer {
    mesh_device device;
    LentCard* owner;
  };

  static LentCard& self(const mesh_host* host);
  void make_offer();
  const char* reason(const gpu::Checked<>& outcome);
  gpu::Checked<> launch(const char* name, unsigned blocks, unsigned threads, void** arguments);
  gpu::Checked<> allocate(std::size_t size, void** address);

  gpu::Card card_;
  gpu::Module module_;
  gpu::Stream stream_;
  gpu::PinnedMemory pinned_;
  std::map<std::string, gpu::Kernel, std::less<>> kernels_;
  std::vector<gpu::DeviceMemory> allocated_;
  Offer offer_{};
  std::string reason_;
};

}  // namespace mesh::worker
