// The typed numbers that name things.
#pragma once

#include <cstdint>
#include <type_traits>

#include "schema/base.hpp"

namespace mesh {

using msg::JobId;
using msg::LeaseId;
using msg::MemberId;
using msg::Role;
using msg::Term;

/// The number inside an id, for keys, arithmetic and text.
template <class Id>
constexpr std::underlying_type_t<Id> raw(Id id) {
  return static_cast<std::underlying_type_t<Id>>(id);
}

template <class Id>
constexpr Id next(Id id) {
  return static_cast<Id>(raw(id) + 1);
}

}  // namespace mesh
