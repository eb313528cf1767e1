// A view in its program's own memory: its size, and what has changed in it.
#pragma once

#include <memory>

#include "exec/view_file.hpp"
#include "service/change_tracker.hpp"
#include "service/program_view.hpp"

namespace mesh::worker {

/// The whole limit is reserved at once, so the view never moves. Bytes past its size are zero.
class MappedView final : public ProgramView {
 public:
  explicit MappedView(ViewFile file) : file_(std::move(file)) {}

  Result<> open(ByteView kernels) override;

  void* data() const override { return mapping_.base; }
  std::uint64_t size() const override { return size_; }
  bool resize(std::uint64_t size) override;

  Result<> read(std::uint64_t offset, std::span<std::uint8_t> into) override {
    return file_.read(offset, into);
  }
  Result<> write(std::uint64_t offset, ByteView bytes) override;
  bool take_up(std::uint64_t size) override;

  void begin_round(bool first) override { first_round_ = first; }
  std::optional<msg::ViewChanges> continue_round() override;
  void end_rounds() override { tracker_.reset(); }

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
  bool first_round_ = false;
};

}  // namespace mesh::worker
