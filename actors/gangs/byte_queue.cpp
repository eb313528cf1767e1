// Keeps a queue's bytes in blocks of one size.
#include "gangs/byte_queue.hpp"

#include <algorithm>

#include "base/error.hpp"

namespace mesh {
namespace {

constexpr std::uint64_t block_bytes = std::uint64_t{64} << 10U;

}  // namespace

void ByteQueue::append(ByteView bytes) {
  end_ += bytes.size();
  while (!bytes.empty()) {
    if (blocks_.empty() || blocks_.back().size() == block_bytes) blocks_.emplace_back();
    Bytes& block = blocks_.back();
    const ByteView part = bytes.first(std::min(bytes.size(), block_bytes - block.size()));
    const std::uint64_t needed = block.size() + part.size();
    if (needed > block.capacity()) {
      block.reserve(blocks_.size() > 1 ? block_bytes : std::min(block_bytes, 2 * needed));
    }
    block.insert(block.end(), part.begin(), part.end());
    bytes = bytes.subspan(part.size());
  }
}

void ByteQueue::drop_before(std::uint64_t offset) {
  offset = std::clamp(offset, first_, end_);
  skipped_ += offset - first_;
  first_ = offset;
  if (held_) return;
  if (first_ == end_) {
    blocks_.clear();
    skipped_ = 0;
  }
  for (; skipped_ >= block_bytes; skipped_ -= block_bytes) blocks_.pop_front();
}

void ByteQueue::hold(bool held) {
  held_ = held;
  drop_before(first_);
}

void ByteQueue::copy(std::uint64_t from, std::uint64_t to, Bytes& out) const {
  const std::uint64_t oldest = held_ ? first_ - skipped_ : first_;
  invariant(oldest <= from && from <= to && to <= end_, "a queue has the bytes that are read");
  if (out.empty()) out.reserve(to - from);
  while (from < to) {
    const std::uint64_t place = from + skipped_ - first_;
    const ByteView rest = ByteView{blocks_[place / block_bytes]}.subspan(place % block_bytes);
    const ByteView part = rest.first(std::min(rest.size(), to - from));
    out.insert(out.end(), part.begin(), part.end());
    from += part.size();
  }
}

}  // namespace mesh
