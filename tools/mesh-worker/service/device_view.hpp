// A view in device memory. During a move the view's file mirrors it: the source copies there what
// has changed, and the target copies from there what has arrived.
#pragma once

#include "exec/view_file.hpp"
#include "service/copy.hpp"
#include "service/lent_card.hpp"
#include "service/program_view.hpp"

namespace mesh::worker {

/// The whole limit is taken at once, so the view never moves. Trouble with the card after `open`
/// fails the copy, since nothing of the view can be trusted then.
class DeviceView final : public ProgramView {
 public:
  DeviceView(Copy& copy, ViewFile file) : copy_(copy), file_(std::move(file)) {}

  Result<> open(ByteView kernels) override;

  void* data() const override { return bytes_.as<void>(); }
  const mesh_device* device() const override { return card_.offer(); }
  std::uint64_t size() const override { return size_; }
  bool resize(std::uint64_t size) override;
  void settle() override;

  Result<> read(std::uint64_t offset, std::span<std::uint8_t> into) override;
  Result<> write(std::uint64_t offset, ByteView bytes) override;
  void arrived(const std::vector<Range>& ranges) override;
  bool take_up(std::uint64_t size) override;

  void begin_round(bool first) override;
  std::optional<msg::ViewChanges> continue_round() override;
  void end_rounds() override;

  void tidy() override;
  bool is_untidy() const override { return !moving_ && file_used_bytes_ > 0; }

 private:
  gpu::Checked<> prepare(ByteView kernels);
  void require(const gpu::Checked<>& outcome);
  void require(const Result<>& outcome);
  void scan(Range pages);
  std::vector<Range> next_owed_pages();
  void mirror(const std::vector<Range>& runs);

  Copy& copy_;
  ViewFile file_;
  LentCard card_;
  gpu::Kernel scan_kernel_;
  gpu::DeviceMemory bytes_;
  /// The two arrays of mesh_view_pages, for every page up to the limit.
  gpu::DeviceMemory sums_;
  gpu::DeviceMemory changed_;
  std::uint64_t size_ = 0;
  bool has_run_ = false;

  bool moving_ = false;
  std::uint64_t file_used_bytes_ = 0;
  /// For each page, during the rounds of a move. One that is not owed is in the file just as it was
  /// when its sum was taken.
  std::vector<std::uint8_t> owed_;
  bool ran_since_scan_ = false;
  /// The pages that this round has still to look at, and the bytes that it has mirrored.
  Range round_pages_;
  std::vector<Range> round_bytes_;
};

}  // namespace mesh::worker
