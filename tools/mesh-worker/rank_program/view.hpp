// A rank's view: private memory that grows and shrinks in place.
#pragma once

#include <cstdint>
#include <span>

#include "base/error.hpp"

namespace mesh::worker {

/// The addresses for its largest size are reserved at once, and stay until the process ends.
class RankView {
 public:
  Result<> reserve();
  /// New bytes are zero.
  Result<> resize(std::uint64_t size);
  std::span<std::uint8_t> bytes() const { return {base_, size_}; }

 private:
  std::uint8_t* base_ = nullptr;
  std::size_t size_ = 0;
  std::uint64_t limit_bytes_ = 0;
};

}  // namespace mesh::worker
