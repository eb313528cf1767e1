// A stretch of a long sequence of bytes, which grows at its end and is dropped from its front.
#pragma once

#include <cstdint>
#include <deque>

#include "base/bytes.hpp"
#include "base/state.hpp"

namespace mesh {

class ByteQueue {
 public:
  ByteQueue() = default;
  /// Empty, at that offset.
  explicit ByteQueue(std::uint64_t offset) : first_(offset), end_(offset) {}

  std::uint64_t first() const { return first_; }
  std::uint64_t end() const { return end_; }
  std::uint64_t size() const { return end_ - first_; }

  void append(ByteView bytes);
  /// Drops no more than it has.
  void drop_before(std::uint64_t offset);
  /// While it is held, the bytes that are dropped can still be copied.
  void hold(bool held);
  /// Appends to `out` the bytes from `from` to `to`, which it must have.
  void copy(std::uint64_t from, std::uint64_t to, Bytes& out) const;

  MESH_STATE(first_, end_, skipped_, held_, blocks_)

 private:
  std::uint64_t first_ = 0;
  std::uint64_t end_ = 0;
  /// How much of the blocks has been dropped.
  std::uint64_t skipped_ = 0;
  bool held_ = false;
  /// All but the last are full, so nothing is ever moved in bulk.
  std::deque<Bytes> blocks_;
};

}  // namespace mesh
