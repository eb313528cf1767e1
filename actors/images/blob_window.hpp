// Views into a blob through one buffer, so that many small reads of it cost few large ones.
#pragma once

#include <cstddef>
#include <cstdint>

#include "exec/item_list.hpp"

namespace mesh {

class BlobWindow {
 public:
  /// The longest view.
  static constexpr std::size_t span_bytes = std::size_t{256} << 10U;

  explicit BlobWindow(ReadBlob read) : read_(std::move(read)) {}
  /// Over bytes that are all in memory.
  explicit BlobWindow(Bytes whole) : held_(std::move(whole)) {}

  /// Shorter than `length` only at the blob's end. Good until the next call.
  Result<ByteView> view(std::uint64_t offset, std::size_t length);

 private:
  ReadBlob read_;
  std::uint64_t start_ = 0;
  Bytes held_;
};

}  // namespace mesh
