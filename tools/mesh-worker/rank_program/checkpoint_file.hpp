// The file that holds a saved rank: a heading in the first 4 KiB, the view, and then the traffic.
//
// Each part has its own place and its own CRC-32C, so that two processes can write them at once.
#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <span>
#include <string>

#include "base/bytes.hpp"
#include "base/descriptor.hpp"
#include "base/error.hpp"
#include "schema/rank_process.hpp"

namespace mesh::worker {

/// It lies in the file as it does in memory, like the view.
struct RankHeading {
  static constexpr std::uint64_t view_offset = 4096;

  std::array<char, 8> magic{'M', 'E', 'S', 'H', 'R', 'A', 'N', 'K'};
  std::uint32_t format = 1;
  std::uint32_t rank = 0;
  std::uint64_t view_bytes = 0;
  std::uint64_t traffic_bytes = 0;
  /// Random, so that no two saves are one blob.
  std::array<std::uint64_t, 2> unique{};
  std::uint32_t ranks = 0;
  std::uint32_t view_sum = 0;
  std::uint32_t traffic_sum = 0;
  /// Of all the fields before it.
  std::uint32_t sum = 0;

  std::uint64_t traffic_offset() const { return view_offset + view_bytes; }
  std::uint64_t file_bytes() const { return traffic_offset() + traffic_bytes; }
};

/// Writes bytes and adds them to `sum`. Returns an errno, or 0. It takes no lock and no memory, so
/// the copy of a process with threads may call it.
int write_summed(int file, std::uint64_t offset, ByteView bytes, std::uint32_t& sum);

/// Fills in `unique` and `sum`. Returns an errno, or 0.
int write_heading(int file, RankHeading heading);

class RankCheckpointReader {
 public:
  /// Checks all but the view.
  static Result<RankCheckpointReader> open(const msg::RankBegin& begin);

  std::uint64_t view_bytes() const { return heading_.view_bytes; }
  Result<> read_view(std::span<std::uint8_t> into) const;
  /// At least one piece.
  Result<> read_traffic(const std::function<void(const msg::RankTraffic&)>& take) const;

 private:
  explicit RankCheckpointReader(Descriptor file) : file_(std::move(file)) {}

  Result<> read_heading(const msg::RankBegin& begin);

  Descriptor file_;
  RankHeading heading_;
};

}  // namespace mesh::worker
