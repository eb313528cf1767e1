// The blob that holds each item's line or cells, with an index by position.
//
// Numbers are little-endian, and offsets count from the start of the blob.
//   header     "MESHLIST", then 64 bits each: the version, the count, the directory's offset
//   blocks     up to 4,096 items, then a table of each one's offset and the last one's end
//   directory  the offset of each block's table
// An item is a row of cells, each a 32-bit length and that many bytes. A line is a row of one cell.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/bytes.hpp"
#include "base/error.hpp"

namespace mesh {

using Cells = std::vector<std::string>;

/// Of one item, counting four bytes for each cell.
constexpr std::size_t max_item_bytes = std::size_t{1} << 20U;
/// At this many the writer's directory takes 8 MiB.
constexpr std::uint64_t max_listed_items = std::uint64_t{1} << 32U;

/// An item as one text: its only cell, or its cells as a CSV line with no line end.
std::string value_of(const Cells& cells);

class ItemListWriter {
 public:
  /// Borrows the descriptor of an empty file that can seek.
  explicit ItemListWriter(int descriptor);

  /// An item past a limit is Fault::bad_input; the caller adds the place.
  Result<> add_line(std::string_view line);
  Result<> add_row(const Cells& cells);
  /// Nothing may be added afterwards.
  Result<> finish();

  std::uint64_t count() const { return count_; }

 private:
  Result<> add(std::span<const std::string_view> cells);
  std::uint64_t size() const { return written_ + buffer_.size(); }
  void close_block();
  Result<> flush();

  int descriptor_;
  Bytes buffer_;
  std::uint64_t written_ = 0;
  std::uint64_t count_ = 0;
  std::vector<std::uint64_t> table_;
  std::vector<std::uint64_t> directory_;
};

/// Reads a list that is mapped or held whole. The bytes are not trusted, and must outlive it.
class ItemList {
 public:
  static Result<ItemList> open(ByteView bytes);

  std::uint64_t count() const { return count_; }
  Result<Cells> at(std::uint64_t position) const;
  /// As `at`, without copying or allocating. False if there is no sound item there.
  bool view(std::uint64_t position, std::vector<std::string_view>& cells) const;

 private:
  ByteView bytes_;
  std::uint64_t count_ = 0;
  std::uint64_t directory_ = 0;
};

/// Returns fewer than `length` bytes only at the end of the blob.
using ReadBlob = std::function<Result<Bytes>(std::uint64_t offset, std::size_t length)>;

/// Takes four reads, none of more than `max_item_bytes`.
Result<Cells> read_item(const ReadBlob& read, std::uint64_t position);

}  // namespace mesh
