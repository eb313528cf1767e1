// Cutting and joining packed runs of results.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>

#include "base/bytes.hpp"
#include "base/ranges.hpp"
#include "schema/leases.hpp"

namespace mesh {

msg::PackedRun pack(msg::Run run);

/// Whether its values and notes are in order and inside its range, as all else here assumes.
bool is_sound(const msg::PackedRun& packed);

/// Nothing unless it is sound.
std::optional<msg::Run> unpack(msg::PackedRun packed);

/// All but the values.
const msg::Run& head_of(const msg::PackedRun& packed);
std::size_t count_of_values(const msg::PackedRun& packed);

/// An encoded StoredRun, for which the values are copied only once.
Bytes stored_row_of(const msg::PackedRun& packed);

/// About its size in memory.
std::size_t weight(const msg::Run& run);

/// The results of those of its items that are in `range`.
msg::Run slice(const msg::Run& run, const Range& range);
msg::PackedRun slice(const msg::PackedRun& packed, const Range& range);

/// Moves `tail` onto the end of `run`, if it begins there and is of the same sort.
bool join(msg::Run& run, msg::Run& tail);

RangeSet failures_in(const msg::Run& run);
/// How many of its items in `range` failed within seconds.
std::uint64_t quick_failures_in(const msg::Run& run, const Range& range);

/// 0 where none is kept.
std::int64_t value_at(const msg::Run& run, std::uint64_t position);
std::int64_t value_at(const msg::PackedRun& packed, std::uint64_t position);

}  // namespace mesh
