// Packing and verifying. Only the generated schema libraries include this.
#pragma once

#include <flatbuffers/flatbuffers.h>

#include "base/payload.hpp"
#include "base/peek.hpp"

namespace mesh {

/// A large message keeps the builder's buffer, unless much of that is empty.
[[gnu::noinline]] inline Payload finish_payload(Kind kind, flatbuffers::FlatBufferBuilder& builder,
                                                flatbuffers::Offset<void> root) {
  const bool is_large = builder.GetSize() >= large_payload_bytes;
  if (is_large) builder.Align(alignof(std::uint64_t));
  builder.Finish(root);
  const ByteView bytes{builder.GetBufferPointer(), builder.GetSize()};
  if (!is_large) return {kind, to_bytes(bytes)};
  std::size_t reserved = 0;
  std::size_t unused = 0;
  std::shared_ptr<const void> buffer(builder.ReleaseRaw(reserved, unused),
                                     [](const std::uint8_t* raw) { delete[] raw; });
  if (unused > bytes.size() / 4) return {kind, to_bytes(bytes)};
  return {kind, bytes, std::move(buffer)};
}

template <Message T>
Payload encode(const T& message) {
  flatbuffers::FlatBufferBuilder builder;
  // A buffer whose first content is a large vector would fit just that, and be copied for its
  // length. One that exists already keeps its spare room as it grows.
  builder.Pad(1);
  builder.PopBytes(1);
  return finish_payload(kind_of<T>, builder, T::TableType::Pack(builder, &message).Union());
}

template <Message T>
std::optional<T> decode(ByteView bytes) {
  std::optional<T> message(T{});
  if (!peek<T>(bytes, [&](const auto& table) { table.UnPackTo(&*message); })) message.reset();
  return message;
}

}  // namespace mesh
