// The inputs of items that were added to an open job together, as an encoded InputPart.
//
// Its `list` is the count of items, each one's end, and then their bytes. The numbers have 64 bits
// and are little-endian, and the ends count from the first item's start.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "base/bytes.hpp"
#include "base/error.hpp"
#include "exec/item_list.hpp"

namespace mesh {

/// Of an encoded part. One that is larger than the first travels as a blob.
constexpr std::size_t max_inline_part_bytes = std::size_t{256} << 10U;
constexpr std::size_t max_part_bytes = std::size_t{1} << 30U;

/// What a part takes at most, when its shared bytes and its items come to `content_bytes`.
constexpr std::uint64_t part_bytes_for(std::uint64_t count, std::uint64_t content_bytes) {
  constexpr std::uint64_t table_bytes = 64;
  return table_bytes + count * sizeof(std::uint64_t) + content_bytes;
}

/// A part over `max_part_bytes` is Fault::bad_input.
Result<Bytes> encode_part(std::string_view shared, std::span<const std::string_view> items);

/// Reads a part that is mapped or held whole. The bytes are not trusted, and must outlive it.
class PartView {
 public:
  static Result<PartView> open(ByteView encoded);

  std::uint64_t count() const { return count_; }
  std::string_view shared() const { return shared_; }
  /// Nothing if there is no sound item there.
  std::optional<std::string_view> item(std::uint64_t index) const;

 private:
  std::uint64_t count_ = 0;
  std::string_view shared_;
  ByteView ends_;
  std::string_view items_;
};

/// One item of a part that is read in pieces, or nothing if it is larger than `most_bytes`.
Result<std::optional<std::string>> read_part_item(const ReadBlob& read, std::uint64_t index,
                                                  std::size_t most_bytes);

}  // namespace mesh
