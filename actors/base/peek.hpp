// Reads a message where it lies, for when a few of its fields are wanted and the rest is large.
#pragma once

#include <flatbuffers/flatbuffers.h>

#include "base/payload.hpp"

namespace mesh {

/// Calls `reader` with the table if the bytes pass the verifier, and says whether it did.
template <Message T, class Reader>
bool peek(ByteView bytes, Reader&& reader) {
  if (bytes.size() >= FLATBUFFERS_MAX_BUFFER_SIZE) return false;
  // FlatBuffers reads numbers in place, so they must lie on their natural boundaries.
  Bytes aligned;
  if (reinterpret_cast<std::uintptr_t>(bytes.data()) % alignof(std::uint64_t) != 0) {
    aligned = to_bytes(bytes);
    bytes = aligned;
  }
  flatbuffers::Verifier verifier(bytes.data(), bytes.size());
  if (!verifier.VerifyBuffer<typename T::TableType>(nullptr)) return false;
  reader(*flatbuffers::GetRoot<typename T::TableType>(bytes.data()));
  return true;
}

/// As `dispatch`, with the table in place of the message.
template <Message... Kinds, class Reader>
bool peek_any(const Payload& payload, Reader&& reader) {
  return ((payload.is<Kinds>() && peek<Kinds>(payload.bytes(), reader)) || ...);
}

}  // namespace mesh
