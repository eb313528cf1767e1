// Packing and verifying. Only the generated schema libraries include this.
#pragma once

#include <flatbuffers/flatbuffers.h>

#include "base/payload.hpp"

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
  if (bytes.size() >= FLATBUFFERS_MAX_BUFFER_SIZE) return std::nullopt;
  // FlatBuffers reads numbers in place, so they must lie on their natural boundaries.
  Bytes aligned;
  if (reinterpret_cast<std::uintptr_t>(bytes.data()) % alignof(std::uint64_t) != 0) {
    aligned = to_bytes(bytes);
    bytes = aligned;
  }
  flatbuffers::Verifier verifier(bytes.data(), bytes.size());
  if (!verifier.VerifyBuffer<typename T::TableType>(nullptr)) return std::nullopt;
  std::optional<T> message(T{});
  flatbuffers::GetRoot<typename T::TableType>(bytes.data())->UnPackTo(&*message);
  return message;
}

}  // namespace mesh
