// Finds the changed pages of a view on its card, and carries them between the card and the file.
#include "service/device_view.hpp"

#include <mesh/gpu_view.h>

#include <algorithm>

#include "base/units.hpp"

namespace mesh::worker {
namespace {

constexpr std::uint64_t device_page_bytes = MESH_VIEW_PAGE_BYTES;
/// A thread takes a whole page, so small blocks spread a short scan over the multiprocessors.
constexpr unsigned scan_block_threads = 32;
/// Freeing this much of the file holds up a call about as long as a step of a round does.
constexpr std::uint64_t tidying_bytes = std::uint64_t{8} << 20U;

std::uint64_t pages_for(std::uint64_t bytes) {
  return (bytes + device_page_bytes - 1) / device_page_bytes;
}

}  // namespace

Result<> DeviceView::open(ByteView kernels) {
  if (copy_.start.gpus.empty()) return failure("its view is in device memory, and it has no GPU");
  const gpu::Checked<> prepared = prepare(kernels);
  if (prepared) return {};
  const auto& [cause, why] = prepared.error();
  if (cause == gpu::Cause::unsupported || cause == gpu::Cause::bad_program) {
    return bad_input("its kernels cannot run on this GPU: {}", why);
  }
  return failure("cannot hold a view of up to {} on the GPU: {}", format_size(file_.limit_bytes()),
                 why);
}

gpu::Checked<> DeviceView::prepare(ByteView kernels) {
  using gpu::DeviceMemory;
  if (auto opened = card_.open(copy_.start.gpus.front(), kernels); !opened) return opened;
  gpu::Checked<> made = gpu::keep(scan_kernel_, card_.kernel("mesh_view_scan"));
  if (made ? !scan_kernel_.may_take(sizeof(mesh_view_pages))
           : made.error().cause == gpu::Cause::bad_program) {
    return gpu::Trouble{gpu::Cause::bad_program,
                        "they lack mesh_view_scan; include <mesh/gpu_view.h> in their source"};
  }
  const std::uint64_t pages = pages_for(file_.limit_bytes());
  if (made) made = gpu::keep(bytes_, DeviceMemory::allocate(pages * device_page_bytes));
  if (made) made = gpu::keep(sums_, DeviceMemory::allocate(pages * sizeof(std::uint64_t)));
  if (made) made = gpu::keep(changed_, DeviceMemory::allocate(pages));
  return made;
}

void DeviceView::require(const gpu::Checked<>& outcome) {
  if (!outcome) require(failure("the GPU failed: {}", outcome.error().why));
}

void DeviceView::require(const Result<>& outcome) {
  if (outcome) return;
  std::fflush(nullptr);
  copy_.fail(has_run_ ? msg::Trouble::crashed : msg::Trouble::failed, outcome.error().message);
}

bool DeviceView::resize(std::uint64_t size) {
  if (size > file_.limit_bytes()) return false;
  if (size > size_) require(card_.stream().zero(bytes_.address() + size_, size - size_));
  if (moving_ && size != size_) {
    owed_.resize(std::min(size, size_) / device_page_bytes);
    owed_.resize(pages_for(size), 1);
  }
  size_ = size;
  return true;
}

void DeviceView::settle() {
  require(card_.stream().wait());
  has_run_ = ran_since_scan_ = true;
}

Result<> DeviceView::read(std::uint64_t offset, std::span<std::uint8_t> into) {
  require(card_.read(into, bytes_.address() + offset));
  return {};
}

Result<> DeviceView::write(std::uint64_t offset, ByteView bytes) {
  if (offset > file_.limit_bytes() || bytes.size() > file_.limit_bytes() - offset) {
    return failure("the view is over the program's limit of {}", format_size(file_.limit_bytes()));
  }
  require(card_.write(bytes_.address() + offset, bytes));
  return {};
}

/// The runner may be writing a later round over these bytes, but then it will name them again.
void DeviceView::arrived(const std::vector<Range>& ranges) {
  moving_ = true;
  std::span<std::uint8_t> room = card_.pinned();
  for (const Range& range : ranges) {
    file_used_bytes_ = std::max(file_used_bytes_, range.end());
    for (std::uint64_t at = range.first(); at < range.end();) {
      if (room.empty()) {
        require(card_.stream().wait());
        room = card_.pinned();
      }
      const auto piece = room.first(std::min<std::uint64_t>(room.size(), range.end() - at));
      require(file_.read(at, piece));
      require(card_.stream().upload(bytes_.address() + at, piece));
      room = room.subspan(piece.size());
      at += piece.size();
    }
  }
  require(card_.stream().wait());
}

bool DeviceView::take_up(std::uint64_t size) {
  if (size > file_.limit_bytes()) return false;
  size_ = size;
  moving_ = false;
  return true;
}

void DeviceView::scan(Range pages) {
  if (is_empty(pages)) return;
  const mesh_view_pages request{
      .first = bytes_.as<std::uint8_t>() + pages.first() * device_page_bytes,
      .count = length(pages),
      .sums = sums_.as<unsigned long long>() + pages.first(),
      .changed = changed_.as<unsigned char>() + pages.first()};
  const auto blocks = static_cast<unsigned>((length(pages) - 1) / scan_block_threads + 1);
  require(card_.stream().launch(scan_kernel_, blocks, scan_block_threads, {&request}));
  std::vector<std::uint8_t> changed(length(pages));
  require(card_.read(changed, changed_.address() + pages.first()));
  for (std::size_t at = 0; at < changed.size(); ++at) owed_[pages.first() + at] |= changed[at];
}

void DeviceView::begin_round(bool first) {
  if (!std::exchange(moving_, true) || first) owed_.assign(pages_for(size_), 1);
  round_pages_ = {0, owed_.size()};
  round_bytes_.clear();
  scan(round_pages_);
  ran_since_scan_ = false;
}

/// As many as the pinned buffer holds, as runs.
std::vector<Range> DeviceView::next_owed_pages() {
  const std::uint64_t end = std::min<std::uint64_t>(round_pages_.end(), owed_.size());
  std::vector<Range> runs;
  std::uint64_t page = round_pages_.first();
  for (std::uint64_t count = 0; page < end && count < pinned_bytes / device_page_bytes; ++page) {
    if (owed_[page] == 0) continue;
    if (runs.empty() || runs.back().end() != page) runs.emplace_back(page, page);
    runs.back() = {runs.back().first(), page + 1};
    ++count;
  }
  round_pages_ = {page, end};
  return runs;
}

void DeviceView::mirror(const std::vector<Range>& runs) {
  // A page that changed after its sum was taken, and later changed back, would never be sent again.
  if (ran_since_scan_) scan({runs.front().first(), runs.back().end()});
  std::size_t used = 0;
  for (const Range& run : runs) {
    const auto piece = card_.pinned().subspan(used, length(run) * device_page_bytes);
    require(card_.stream().download(piece, bytes_.address() + run.first() * device_page_bytes));
    used += piece.size();
  }
  require(card_.stream().wait());
  used = 0;
  for (const Range& run : runs) {
    const Range bytes{run.first() * device_page_bytes,
                      std::min(run.end() * device_page_bytes, size_)};
    require(file_.write(bytes.first(), card_.pinned().subspan(used, length(bytes))));
    used += length(run) * device_page_bytes;
    std::fill_n(&owed_[run.first()], length(run), 0);
    round_bytes_.push_back(bytes);
    file_used_bytes_ = std::max(file_used_bytes_, bytes.end());
  }
}

std::optional<msg::ViewChanges> DeviceView::continue_round() {
  if (const std::vector<Range> runs = next_owed_pages(); !runs.empty()) mirror(runs);
  if (round_pages_.first() < round_pages_.end()) return std::nullopt;
  return changes_of(std::exchange(round_bytes_, {}), size_);
}

void DeviceView::end_rounds() {
  moving_ = false;
  owed_ = {};
  round_bytes_ = {};
}

void DeviceView::tidy() {
  const std::uint64_t kept = (file_used_bytes_ - 1) / tidying_bytes * tidying_bytes;
  file_.clear({kept, std::min(kept + tidying_bytes, file_.file_bytes())});
  file_used_bytes_ = kept;
}

}  // namespace mesh::worker
