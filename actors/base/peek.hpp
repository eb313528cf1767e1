// Reads a message where it lies, for when a few of its fields are wanted and the rest is large.
#pragma once

#include <flatbuffers/flatbuffers.h>

#include "base/payload.hpp"

namespace mesh {

/// FlatBuffers reads numbers in place, so they must lie on their natural boundaries. Gives the same
/// bytes if they do, and else their copy in `spare`.
[[gnu::noinline]] inline ByteView on_boundary(ByteView bytes, Bytes& spare) {
  if (reinterpret_cast<std::uintptr_t>(bytes.data()) % alignof(std::uint64_t) == 0) return bytes;
  spare = to_bytes(bytes);
  return spare;
}

template <Message T>
[[gnu::noinline]] bool passes_verifier(ByteView aligned) {
  if (aligned.size() >= FLATBUFFERS_MAX_BUFFER_SIZE) return false;
  flatbuffers::Verifier verifier(aligned.data(), aligned.size());
  return verifier.VerifyBuffer<typename T::TableType>(nullptr);
}

/// Calls `reader` with the table if the bytes pass the verifier, and says whether it did.
template <Message T, class Reader>
bool peek(ByteView bytes, Reader&& reader) {
  Bytes spare;
  bytes = on_boundary(bytes, spare);
  if (!passes_verifier<T>(bytes)) return false;
  reader(*flatbuffers::GetRoot<typename T::TableType>(bytes.data()));
  return true;
}

/// As `dispatch`, with the table in place of the message.
template <Message... Kinds, class Reader>
bool peek_any(const Payload& payload, Reader&& reader) {
  return ((payload.is<Kinds>() && peek<Kinds>(payload.bytes(), reader)) || ...);
}

}  // namespace mesh
