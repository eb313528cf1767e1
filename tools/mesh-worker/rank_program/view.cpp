// Opens and closes the pages of one reservation.
#include "rank_program/view.hpp"

#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>

#include "base/units.hpp"
#include "exec/service_program.hpp"

namespace mesh::worker {
namespace {

std::uint64_t page_up(std::uint64_t offset) {
  const auto page = static_cast<std::uint64_t>(::sysconf(_SC_PAGESIZE));
  return (offset + page - 1) / page * page;
}

}  // namespace

Result<> RankView::reserve() {
  // Under `ulimit -v`, the program needs addresses for more than its view.
  rlimit addresses{RLIM_INFINITY, RLIM_INFINITY};
  ::getrlimit(RLIMIT_AS, &addresses);
  limit_bytes_ = std::min<std::uint64_t>(largest_view_bytes, addresses.rlim_cur / 2);
  for (; limit_bytes_ >= page_up(1); limit_bytes_ /= 2) {
    void* base = ::mmap(nullptr, limit_bytes_, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (base == MAP_FAILED) continue;
    base_ = static_cast<std::uint8_t*>(base);
    return {};
  }
  return system_failure("cannot reserve addresses for a view");
}

Result<> RankView::resize(std::uint64_t size) {
  if (size > limit_bytes_) {
    return failure("a view of {} is over the limit of {}{}; use more ranks", format_size(size),
                   format_size(limit_bytes_),
                   limit_bytes_ < largest_view_bytes ? ", which ulimit -v sets" : "");
  }
  const std::uint64_t had = page_up(size_);
  const std::uint64_t needs = page_up(size);
  if (needs > had && ::mprotect(base_ + had, needs - had, PROT_READ | PROT_WRITE) != 0) {
    return system_failure("cannot grow the view to " + format_size(size));
  }
  if (needs < had) {
    ::madvise(base_ + needs, had - needs, MADV_DONTNEED);
    ::mprotect(base_ + needs, had - needs, PROT_NONE);
  }
  if (size > size_) std::fill(base_ + size_, base_ + std::min(size, had), 0);
  size_ = size;
  return {};
}

}  // namespace mesh::worker
