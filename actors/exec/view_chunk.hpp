// Makes and checks ViewChunks in place, so that a view's bytes are copied once at each end.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "base/error.hpp"
#include "base/payload.hpp"

namespace mesh {

constexpr std::uint64_t view_chunk_bytes = std::uint64_t{1} << 20U;

constexpr std::uint64_t chunks_for(std::uint64_t bytes) {
  return (bytes + view_chunk_bytes - 1) / view_chunk_bytes;
}

/// Such bytes need not be written to a new file.
bool all_zero(ByteView bytes);

/// An encoded ViewChunk whose bytes are still to be filled in, every one: they are not cleared.
class ChunkDraft {
 public:
  ChunkDraft(std::span<const std::uint64_t> layout, std::size_t size);

  std::span<std::uint8_t> bytes() { return buffer_.subspan(bytes_at_); }
  /// Sums this copy of the bytes, so it does not matter that their source has changed since.
  Payload finish() &&;

 private:
  std::size_t bytes_at_;
  std::shared_ptr<void> memory_;
  std::span<std::uint8_t> buffer_;
};

struct CheckedChunk {
  std::vector<std::uint64_t> layout;
  /// Inside the payload.
  ByteView bytes;
};

/// Fault::unavailable if it was damaged on its way.
Result<CheckedChunk> check_chunk(const Payload& payload);

}  // namespace mesh
