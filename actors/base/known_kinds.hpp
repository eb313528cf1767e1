// What each schema library tells the catalog about its tables.
#pragma once

#include <flatbuffers/flatbuffers.h>

#include <map>
#include <string_view>

#include "base/peek.hpp"

namespace mesh {

struct KnownKind {
  std::string_view name;
  const flatbuffers::TypeTable* type = nullptr;
  bool (*verify)(ByteView aligned) = nullptr;
};

using KnownKinds = std::map<Kind, KnownKind>;

[[gnu::noinline]] inline void add_kind(KnownKinds& kinds, Kind kind, const KnownKind& known) {
  kinds[kind] = known;
}

template <Message T>
void add_kind(KnownKinds& kinds, std::string_view name) {
  add_kind(kinds, kind_of<T>, {name, T::TableType::MiniReflectTypeTable(), passes_verifier<T>});
}

}  // namespace mesh
