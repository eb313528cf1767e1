// Maps and resizes a view, and lists the bytes of each round.
#include "service/mapped_view.hpp"

#include <sys/mman.h>

#include <cerrno>
#include <cstdlib>

#include "base/units.hpp"
#include "exec/processes.hpp"
#include "exec/view_chunk.hpp"

namespace mesh::worker {
namespace {

std::unique_ptr<ChangeTracker> make_tracker(const ViewMapping& view) {
  const char* wanted = std::getenv("MESH_TRACK_CHANGES");
  const bool by_faults = wanted != nullptr && std::string_view{wanted} == "mprotect";
  auto tracker = by_faults ? nullptr : track_in_kernel(view);
  return tracker ? std::move(tracker) : track_by_faults(view);
}

}  // namespace

Result<> MappedView::open(ByteView /*kernels*/) {
  void* base = ::mmap(nullptr, file_.file_bytes(), PROT_NONE, MAP_SHARED, file_.descriptor(), 0);
  if (base == MAP_FAILED) {
    return failure("cannot map a view of up to {}: {}", format_size(file_.limit_bytes()),
                   describe_shortage(errno));
  }
  // A child's writes would go unnoticed.
  ::madvise(base, file_.file_bytes(), MADV_DONTFORK);
  mapping_.base = static_cast<std::uint8_t*>(base);
  mapping_.page_bytes = static_cast<std::uint64_t>(::sysconf(_SC_PAGESIZE));
  mapping_.reserved_bytes = file_.file_bytes();
  return {};
}

std::uint64_t MappedView::page_down(std::uint64_t offset) const {
  return offset / mapping_.page_bytes * mapping_.page_bytes;
}

std::uint64_t MappedView::page_up(std::uint64_t offset) const {
  return page_down(offset + mapping_.page_bytes - 1);
}

bool MappedView::resize(std::uint64_t size) {
  if (size > file_.limit_bytes()) return false;
  if (size == size_) return true;
  const std::uint64_t before = page_up(size_);
  const std::uint64_t after = page_up(size);
  if (after > before &&
      ::mprotect(mapping_.base + before, after - before, PROT_READ | PROT_WRITE) != 0) {
    return false;
  }
  mapping_.open_bytes = after;
  if (after < before) ::mprotect(mapping_.base + after, before - after, PROT_NONE);
  if (size < size_) file_.clear({size, before});
  tracked_bytes_ = std::min(tracked_bytes_, page_down(std::min(size, size_)));
  size_ = size;
  return true;
}

Result<> MappedView::write(std::uint64_t offset, ByteView bytes) {
  // What was never written takes no memory here either.
  return all_zero(bytes) ? Result<>{} : file_.write(offset, bytes);
}

bool MappedView::take_up(std::uint64_t size) {
  if (!resize(size)) return false;
  file_.clear({size, file_.file_bytes()});
  return true;
}

std::optional<msg::ViewChanges> MappedView::continue_round() {
  if (first_round_ || !tracker_) tracked_bytes_ = 0;
  if (!tracker_) tracker_ = make_tracker(mapping_);
  std::optional<std::vector<Range>> changed = tracker_->collect(tracked_bytes_);
  const Range rest{changed ? tracked_bytes_ : 0, page_up(size_)};
  tracked_bytes_ = tracker_->watch(rest) ? rest.end() : 0;

  std::vector<Range> ranges = std::move(changed).value_or(std::vector<Range>{});
  ranges.push_back(rest);
  return changes_of(std::move(ranges), size_);
}

}  // namespace mesh::worker
