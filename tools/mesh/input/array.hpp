// Item numbers in Slurm's array syntax.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>
#include <vector>

#include "base/error.hpp"
#include "exec/numbering.hpp"

namespace mesh::cli {

struct ArrayLimits {
  /// Keeps a job's description within a few MiB.
  static constexpr std::size_t segments = 65'536;
  /// Steps that interleave are merged number by number, which this keeps under a second.
  static constexpr std::uint64_t interleaved_numbers = 1'000'000;
};

struct Array {
  /// Ascending, and without overlap.
  std::vector<msg::Segment> segments;
  /// The number after `%`, or 0.
  std::uint64_t max_running = 0;
};

/// `1-100:2,200%8`. A number that is named twice counts once.
Result<Array> parse_array(std::string_view text);

/// The positions of those of a job's items whose numbers `text` names; at least one.
Result<RangeSet> select_items(std::string_view text, const Numbering& numbering);

}  // namespace mesh::cli
