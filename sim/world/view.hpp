// The state of a simulated service: many pages, of which each change dirties a few.
#pragma once

#include <cstdint>
#include <set>
#include <vector>

namespace mesh::sim {

/// One word stands for each page. The first pages count the calls and chain all changes, so that a
/// chain names one history.
struct View {
  static constexpr std::uint64_t page_bytes = 64U << 10U;
  static constexpr std::size_t fewest_pages = 3;
  static constexpr std::size_t most_pages = 96;

  std::vector<std::uint64_t> pages = std::vector<std::uint64_t>(fewest_pages);
  /// Changed since the last round of copying began.
  std::set<std::uint64_t> dirty;

  /// Of a rank of a lockstep group: the steps that it has taken, and what they have computed.
  std::uint64_t steps = 0;
  std::uint64_t digest = 0;

  std::uint64_t calls() const { return pages.at(0); }
  /// 0 for an empty view.
  std::uint64_t chain() const { return pages.at(1); }
  std::uint64_t bytes() const { return pages.size() * page_bytes; }

  /// No two changes have the same `token`. Now and then the view grows.
  void change(std::uint64_t token, bool is_call);
};

}  // namespace mesh::sim
