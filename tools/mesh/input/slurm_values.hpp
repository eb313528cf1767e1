// Values as sbatch spells them.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

#include "input/arguments.hpp"

namespace mesh::cli {

struct SlurmLimits {
  /// Of CPUs, tasks, nodes or GPUs. A product of three still fits 64 bits.
  static constexpr std::uint64_t count = 1'000'000;
  static constexpr std::size_t listed_nodes = 4096;
};

Words split_list(std::string_view text, char separator);

Result<std::uint64_t> parse_slurm_count(std::string_view text, std::uint64_t least);

/// M, M:S, H:M:S, D-H, D-H:M or D-H:M:S. 0 is no limit.
Result<std::uint64_t> parse_slurm_seconds(std::string_view text);

/// A bare number is in MiB.
Result<std::uint64_t> parse_slurm_bytes(std::string_view text);

/// `a,node[01-03,7]`.
Result<Words> parse_slurm_nodes(std::string_view text);

}  // namespace mesh::cli
