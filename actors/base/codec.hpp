// Packing and verifying. Only the generated schema libraries include this.
#pragma once

#include <flatbuffers/flatbuffers.h>

#include "base/payload.hpp"

namespace mesh {

template <Message T>
Payload encode(const T& message) {
  flatbuffers::FlatBufferBuilder builder;
  builder.Finish(T::TableType::Pack(builder, &message));
  return {kind_of<T>, to_bytes({builder.GetBufferPointer(), builder.GetSize()})};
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
