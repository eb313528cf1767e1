// Asks for memory ahead of its use, so that the waits for several objects overlap.
#pragma once

#include <cstddef>

namespace mesh {

constexpr std::size_t cache_line_bytes = 64;

/// The object itself, and nothing that it points to.
template <class T>
[[gnu::always_inline]] inline void prefetch(const T& object) {
  const auto* bytes = reinterpret_cast<const char*>(&object);
  for (std::size_t at = 0; at < sizeof(T); at += cache_line_bytes) __builtin_prefetch(bytes + at);
  __builtin_prefetch(bytes + sizeof(T) - 1);
}

/// Its first element, if it has any.
template <class Container>
[[gnu::always_inline]] inline void prefetch_first(const Container& container) {
  if (!container.empty()) prefetch(*container.begin());
}

}  // namespace mesh
