// Where the store's rows lie on its disk.
#pragma once

#include <cstdint>

#include "store/disk.hpp"

namespace mesh {

constexpr std::uint8_t local_shelf = 0;
/// One holds the replicated rows, and the other takes a snapshot as it arrives.
constexpr std::uint8_t first_shelf = 1;
constexpr std::uint8_t second_shelf = 2;

/// What a row adds to an answer beyond its value.
constexpr std::uint64_t row_overhead_bytes = 48;

constexpr DiskKey end_of_shelf(std::uint8_t shelf) {
  return {shelf, UINT8_MAX, UINT64_MAX, UINT64_MAX, UINT64_MAX};
}

constexpr DiskKey key_after(DiskKey key) {
  if (++key.c != 0) return key;
  if (++key.b != 0) return key;
  if (++key.a == 0) ++key.space;
  return key;
}

}  // namespace mesh
