// Makes a view read-only, and notes each page at the first write that faults on it.
//
// The handler opens a page and then marks it; the collector clears the mark and then closes the
// page. So however the two interleave, a page that ends up open ends up marked.
#include <sys/mman.h>

#include <bit>
#include <cerrno>
#include <csignal>

#include "service/change_tracker.hpp"

namespace mesh::worker {
namespace {

/// Each open stretch costs two of the 65,530 mappings that vm.max_map_count allows by default, and
/// the program needs some too. After this many single pages in a round, faults open blocks, of
/// which the view has as many again.
constexpr std::uint64_t most_single_pages = 4096;
constexpr std::uint64_t word_bits = 64;

/// Never freed, because a fault may be on its way to the handler when tracking ends.
struct Marks {
  const ViewMapping& view;
  /// A bit for each page.
  std::vector<std::atomic<std::uint64_t>> words;
  std::atomic<std::uint64_t> faults = 0;
  std::atomic<bool> lost_track = false;
  struct sigaction earlier {};

  bool protect(Range range, int access) const {
    return ::mprotect(view.base + range.first(), length(range), access) == 0;
  }

  void set(Range range, bool changed) {
    for (std::uint64_t page = range.first() / view.page_bytes;
         page < range.end() / view.page_bytes;) {
      const std::uint64_t count =
          std::min(word_bits - page % word_bits, range.end() / view.page_bytes - page);
      const std::uint64_t bits = UINT64_MAX >> (word_bits - count) << page % word_bits;
      if (changed) {
        words[page / word_bits] |= bits;
      } else {
        words[page / word_bits] &= ~bits;
      }
      page += count;
    }
  }

  /// False if the fault is not one of watching.
  bool open(const void* address) {
    const std::uint64_t open_bytes = view.open_bytes;
    const std::uint64_t offset =
        reinterpret_cast<std::uintptr_t>(address) - reinterpret_cast<std::uintptr_t>(view.base);
    if (offset >= open_bytes) return false;
    std::uint64_t block = view.page_bytes;
    if (++faults > most_single_pages) {
      block = std::max(block, std::bit_ceil(open_bytes / most_single_pages));
    }
    const std::uint64_t first = offset / block * block;
    const Range range{first, std::min(first + block, open_bytes)};
    if (protect(range, PROT_READ | PROT_WRITE)) {
      set(range, true);
      return true;
    }
    // Opening it all joins its mappings, and so works when there are too many.
    const bool opened = protect({0, open_bytes}, PROT_READ | PROT_WRITE);
    lost_track = true;
    return opened;
  }
};

Marks* marks = nullptr;

void on_fault(int signal, siginfo_t* info, void* context) {
  const int saved_errno = errno;
  const bool ours = info->si_code == SEGV_ACCERR && marks->open(info->si_addr);
  errno = saved_errno;
  if (ours) return;
  const struct sigaction& earlier = marks->earlier;
  if ((earlier.sa_flags & SA_SIGINFO) != 0) {
    earlier.sa_sigaction(signal, info, context);
  } else if (earlier.sa_handler != SIG_DFL && earlier.sa_handler != SIG_IGN) {
    earlier.sa_handler(signal);
  } else {
    std::signal(signal, SIG_DFL);
    std::raise(signal);
  }
}

class FaultTracker final : public ChangeTracker {
 public:
  explicit FaultTracker(const ViewMapping& view) {
    if (marks != nullptr) return;
    const std::uint64_t words = view.reserved_bytes / view.page_bytes / word_bits + 1;
    marks = new Marks{.view = view, .words = std::vector<std::atomic<std::uint64_t>>(words)};
    struct sigaction action {};
    action.sa_sigaction = on_fault;
    action.sa_flags = SA_SIGINFO | SA_ONSTACK | SA_RESTART;
    ::sigfillset(&action.sa_mask);
    ::sigaction(SIGSEGV, &action, &marks->earlier);
  }

  ~FaultTracker() override { marks->protect({0, marks->view.open_bytes}, PROT_READ | PROT_WRITE); }

  bool watch(Range range) override {
    if (range.first() == 0) {
      marks->lost_track = false;
      marks->faults = 0;
    }
    marks->set(range, false);
    return marks->protect(range, PROT_READ);
  }

  std::optional<std::vector<Range>> collect(std::uint64_t end) override {
    if (marks->lost_track) return std::nullopt;
    marks->faults = 0;
    const std::uint64_t page_bytes = marks->view.page_bytes;
    std::vector<Range> changed;
    for (std::uint64_t word = 0; word * word_bits * page_bytes < end; ++word) {
      for (std::uint64_t bits = marks->words[word].exchange(0); bits != 0; bits &= bits - 1) {
        const auto bit = static_cast<std::uint64_t>(std::countr_zero(bits));
        const std::uint64_t at = (word * word_bits + bit) * page_bytes;
        if (at >= end) break;
        if (changed.empty() || changed.back().end() != at) changed.emplace_back(at, at);
        changed.back() = {changed.back().first(), at + page_bytes};
      }
    }
    for (const Range& range : changed) {
      if (!marks->protect(range, PROT_READ)) return std::nullopt;
    }
    return changed;
  }
};

}  // namespace

std::unique_ptr<ChangeTracker> track_by_faults(const ViewMapping& view) {
  return std::make_unique<FaultTracker>(view);
}

}  // namespace mesh::worker
