// A program's view in its own process: its size, and what has changed in it.
#pragma once

#include <memory>

#include "exec/view_file.hpp"
#include "schema/runner_process.hpp"
#include "service/change_tracker.hpp"

namespace mesh::worker {

/// The whole limit is reserved at once, so the view never moves. Bytes past its size are zero.
class MappedView {
 public:
  explicit MappedView(ViewFile file) : file_(std::move(file)) {}

  Result<> map();

  const ViewFile& file() const { return file_; }
  void* data() const { return mapping_.base; }
  std::uint64_t size() const { return size_; }

  /// False if it is over the limit.
  bool resize(std::uint64_t size);
  /// Takes the start of what has been written to the file as the view, and drops the rest.
  bool take_up(std::uint64_t size);

  msg::ViewChanges begin_round(bool first);
  void end_rounds() { tracker_.reset(); }

 private:
  std::uint64_t page_down(std::uint64_t offset) const;
  std::uint64_t page_up(std::uint64_t offset) const;

  ViewFile file_;
  ViewMapping mapping_;
  std::uint64_t size_ = 0;
  std::unique_ptr<ChangeTracker> tracker_;
  /// Below this the tracker knows of every change. From here on, the view has been cut off or has
  /// grown since the last round began, and all of it belongs to the next.
  std::uint64_t tracked_bytes_ = 0;
};

}  // namespace mesh::worker
