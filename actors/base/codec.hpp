// Packing and unpacking. Only the generated schema library includes this.
//
// Hundreds of tables use each part, so what does not depend on the table is kept out of line.
#pragma once

#include <flatbuffers/flatbuffers.h>

#include <string>
#include <vector>

#include "base/payload.hpp"
#include "base/peek.hpp"

namespace mesh {

/// The builder of one payload.
class PayloadPacker {
 public:
  [[gnu::noinline]] PayloadPacker() {
    // A buffer whose first content is a large vector would fit just that, and be copied for its
    // length. One that exists already keeps its spare room as it grows.
    builder_.Pad(1);
    builder_.PopBytes(1);
  }
  [[gnu::noinline]] ~PayloadPacker() = default;

  flatbuffers::FlatBufferBuilder& builder() { return builder_; }

  /// A large message keeps the builder's buffer, unless much of that is empty.
  [[gnu::noinline]] Payload finish(Kind kind, flatbuffers::Offset<void> root) {
    const bool is_large = builder_.GetSize() >= large_payload_bytes;
    if (is_large) builder_.Align(alignof(std::uint64_t));
    builder_.Finish(root);
    const ByteView bytes{builder_.GetBufferPointer(), builder_.GetSize()};
    if (!is_large) return {kind, to_bytes(bytes)};
    std::size_t reserved = 0;
    std::size_t unused = 0;
    std::shared_ptr<const void> buffer(builder_.ReleaseRaw(reserved, unused),
                                       [](const std::uint8_t* raw) { delete[] raw; });
    if (unused > bytes.size() / 4) return {kind, to_bytes(bytes)};
    return {kind, bytes, std::move(buffer)};
  }

 private:
  flatbuffers::FlatBufferBuilder builder_;
};

template <class Packed>
using PackedList = flatbuffers::Vector<flatbuffers::Offset<Packed>>;

// cmake/split_schema.awk puts calls of the next four in the place of flatc's own code.

template <Message T>
flatbuffers::Offset<PackedList<typename T::TableType>> pack_tables(
    flatbuffers::FlatBufferBuilder& builder, const std::vector<T>& list) {
  std::vector<flatbuffers::Offset<void>> tables(list.size());
  for (std::size_t i = 0; i < list.size(); ++i) {
    tables[i] = T::TableType::Pack(builder, &list[i]).Union();
  }
  return builder.CreateVector(tables).o;
}

template <Message T>
void unpack_tables(const PackedList<typename T::TableType>& packed, std::vector<T>& list) {
  std::vector<T> tables(packed.size());
  for (flatbuffers::uoffset_t i = 0; i < packed.size(); ++i) packed.Get(i)->UnPackTo(&tables[i]);
  list.swap(tables);
}

[[gnu::noinline]] inline void unpack_text(const flatbuffers::String& packed, std::string& text) {
  text = packed.str();
}

[[gnu::noinline]] inline void unpack_texts(const PackedList<flatbuffers::String>& packed,
                                           std::vector<std::string>& list) {
  list.reserve(packed.size());
  for (const flatbuffers::String* text : packed) list.emplace_back(text->c_str(), text->size());
}

template <Message T>
Payload encode(const T& message) {
  PayloadPacker packer;
  return packer.finish(kind_of<T>, T::TableType::Pack(packer.builder(), &message).Union());
}

template <Message T>
bool decode_into(ByteView bytes, T& fresh) {
  return peek<T>(bytes, [&](const typename T::TableType& table) { table.UnPackTo(&fresh); });
}

}  // namespace mesh
