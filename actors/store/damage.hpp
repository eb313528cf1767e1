// How a failure that means a damaged database is told from any other.
#pragma once

#include <string_view>

namespace mesh {

/// An actor ends with nothing but a text, so the store and the replica both use these words.
inline bool tells_of_damage(std::string_view failure) {
  return failure.find(" is damaged") != std::string_view::npos;
}

}  // namespace mesh
