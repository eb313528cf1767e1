// Finds the pages of a view that have been written to.
#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "base/ranges.hpp"

namespace mesh::worker {

/// The one view of this process, as it is mapped. Sizes are whole pages.
struct ViewMapping {
  std::uint8_t* base = nullptr;
  std::uint64_t page_bytes = 0;
  std::uint64_t reserved_bytes = 0;
  /// Beyond this, any access faults.
  std::atomic<std::uint64_t> open_bytes = 0;
};

/// Ranges are offsets in the view, of whole open pages. Other threads may write meanwhile: each
/// write either is over when the call that reports its page returns, or is reported again later.
/// Its end makes writing free again.
class ChangeTracker {
 public:
  ChangeTracker() = default;
  ChangeTracker(const ChangeTracker&) = delete;
  ChangeTracker& operator=(const ChangeTracker&) = delete;
  virtual ~ChangeTracker() = default;

  /// Counts these pages as unchanged from now on. False if it could not.
  virtual bool watch(Range range) = 0;
  /// The watched pages below `end` that have changed, which are then watched anew. Nothing if it
  /// has lost track, so that any may have.
  virtual std::optional<std::vector<Range>> collect(std::uint64_t end) = 0;
};

/// By asynchronous userfaultfd and PAGEMAP_SCAN. Null before Linux 6.7, or where they are barred.
std::unique_ptr<ChangeTracker> track_in_kernel(const ViewMapping& view);

/// By mprotect and a handler for SIGSEGV. A system call that writes to a watched page fails.
std::unique_ptr<ChangeTracker> track_by_faults(const ViewMapping& view);

}  // namespace mesh::worker
