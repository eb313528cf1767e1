// Has the kernel note writes in the page tables, and reads and clears those notes in one call.
#include <fcntl.h>
#include <linux/userfaultfd.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>

#include <array>

#include "base/descriptor.hpp"
#include "service/change_tracker.hpp"

namespace mesh::worker {
namespace {

// Linux 6.7's interface, which Debian 12's headers lack.
constexpr std::uint64_t feature_unpopulated = 1U << 13U;
constexpr std::uint64_t feature_asynchronous = 1U << 15U;
constexpr std::uint64_t scan_protects = 1U << 0U;
constexpr std::uint64_t scan_checks_mode = 1U << 1U;
constexpr std::uint64_t page_is_written = 1U << 1U;

struct PageRegion {
  std::uint64_t start, end, categories;
};

struct ScanRequest {
  std::uint64_t size, flags, start, end, walk_end, regions, region_count, max_pages;
  std::uint64_t inverted, required, any_of, returned;
};

constexpr unsigned long pagemap_scan = _IOWR('f', 16, ScanRequest);

class KernelTracker final : public ChangeTracker {
 public:
  explicit KernelTracker(const ViewMapping& view)
      : whole_{reinterpret_cast<std::uintptr_t>(view.base), view.reserved_bytes},
        // This mode needs no privilege, and asynchronous notes cover the kernel's writes even so.
        faults_(static_cast<int>(::syscall(SYS_userfaultfd, O_CLOEXEC | UFFD_USER_MODE_ONLY))),
        pagemap_(::open("/proc/self/pagemap", O_RDONLY | O_CLOEXEC)) {}

  ~KernelTracker() override { ::ioctl(faults_.get(), UFFDIO_UNREGISTER, &whole_); }

  bool begin(std::uint64_t page_bytes) {
    uffdio_api api{
        .api = UFFD_API,
        .features = UFFD_FEATURE_WP_HUGETLBFS_SHMEM | feature_unpopulated | feature_asynchronous};
    uffdio_register wanted{.range = whole_, .mode = UFFDIO_REGISTER_MODE_WP};
    return ::ioctl(faults_.get(), UFFDIO_API, &api) == 0 &&
           ::ioctl(faults_.get(), UFFDIO_REGISTER, &wanted) == 0 && collect(page_bytes);
  }

  bool watch(Range range) override {
    uffdio_writeprotect request{.range = {whole_.start + range.first(), length(range)},
                                .mode = UFFDIO_WRITEPROTECT_MODE_WP};
    return is_empty(range) || ::ioctl(faults_.get(), UFFDIO_WRITEPROTECT, &request) == 0;
  }

  std::optional<std::vector<Range>> collect(std::uint64_t end) override {
    std::vector<Range> changed;
    std::array<PageRegion, 256> regions{};
    ScanRequest scan{.size = sizeof scan,
                     .flags = scan_protects | scan_checks_mode,
                     .start = whole_.start,
                     .end = whole_.start + end,
                     .regions = reinterpret_cast<std::uintptr_t>(regions.data()),
                     .region_count = regions.size(),
                     .required = page_is_written,
                     .returned = page_is_written};
    for (; scan.start < scan.end; scan.start = scan.walk_end) {
      const int found = ::ioctl(pagemap_.get(), pagemap_scan, &scan);
      if (found < 0) return std::nullopt;
      for (std::size_t index = 0; index < static_cast<std::size_t>(found); ++index) {
        const PageRegion& region = regions.at(index);
        changed.emplace_back(region.start - whole_.start, region.end - whole_.start);
      }
    }
    return changed;
  }

 private:
  uffdio_range whole_;
  Descriptor faults_;
  Descriptor pagemap_;
};

}  // namespace

std::unique_ptr<ChangeTracker> track_in_kernel(const ViewMapping& view) {
  auto tracker = std::make_unique<KernelTracker>(view);
  if (!tracker->begin(view.page_bytes)) return nullptr;
  return tracker;
}

}  // namespace mesh::worker
