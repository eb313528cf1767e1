// Writes a pack: one spool file with the payloads of neighbouring items, which becomes one blob.
#pragma once

#include <cstdint>
#include <string>
#include <utility>

#include "base/bytes.hpp"
#include "base/descriptor.hpp"

namespace mesh {

/// Nothing is buffered, so all that was appended outlives the process. The file is made by the
/// first bytes, and stays when this is destroyed. False comes with errno set.
class PackWriter {
 public:
  explicit PackWriter(std::string path) : path_(std::move(path)) {}

  const std::string& path() const { return path_; }
  /// Where the next bytes will go.
  std::uint64_t size() const { return size_; }

  /// Adds all of the bytes, or none.
  bool append(ByteView bytes);
  /// Moves the bytes from `offset` on to the end of another pack, or changes neither.
  bool move_tail(std::uint64_t offset, PackWriter& to);
  /// Keeps the first `size` bytes. With none, it removes the file.
  void cut(std::uint64_t size);

 private:
  std::string path_;
  Descriptor file_;
  std::uint64_t size_ = 0;
};

}  // namespace mesh
