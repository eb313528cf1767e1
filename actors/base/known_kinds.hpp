// What each schema library tells the catalog about its tables.
#pragma once

#include <flatbuffers/flatbuffers.h>

#include <map>
#include <string_view>

#include "base/payload.hpp"

namespace mesh {

struct KnownKind {
  std::string_view name;
  const flatbuffers::TypeTable* type = nullptr;
  bool (*verify)(ByteView aligned) = nullptr;
};

using KnownKinds = std::map<Kind, KnownKind>;

template <Message T>
void add_kind(KnownKinds& kinds, std::string_view name) {
  kinds[kind_of<T>] = {name, T::TableType::MiniReflectTypeTable(), [](ByteView aligned) {
                         flatbuffers::Verifier verifier(aligned.data(), aligned.size());
                         return verifier.VerifyBuffer<typename T::TableType>(nullptr);
                       }};
}

}  // namespace mesh
