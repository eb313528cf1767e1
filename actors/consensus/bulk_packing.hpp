// Packs what carries entries and rows, copying each of their bytes once.
//
// `encode` would copy them into the message's plain form first, and again whenever its buffer
// grows.
#pragma once

#include <span>

#include "consensus/raft_log.hpp"
#include "schema/persist.hpp"

namespace mesh {

/// A RaftEntry.
Bytes pack_entry(const Entry& entry);

/// That append, with `entries` in place of its own.
Payload pack_append(const msg::RaftAppend& append, std::span<const Entry> entries);

Payload pack_persist(const msg::Persist& persist);

}  // namespace mesh
