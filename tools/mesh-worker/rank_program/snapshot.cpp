// Writes a view in place, or leaves that to a copy of the process that shares its pages.
#include "rank_program/snapshot.hpp"

#include <fcntl.h>
#include <sched.h>
#include <sys/resource.h>

#include <cerrno>
#include <csignal>

#include "rank_program/checkpoint_file.hpp"

namespace mesh::worker {
namespace {

/// Up to here, writing takes no longer than the copy and the page faults that follow it.
constexpr std::size_t most_bytes_in_place = std::size_t{4} << 20U;
/// The part of --mem that is left for the worker's own process, and for what the program adds.
constexpr std::uint64_t spare_parts = 4;

struct Writing {
  int file = -1;
  ByteView view;
  RankPage* page = nullptr;
};

int write_view(void* given) {
  const Writing& writing = *static_cast<Writing*>(given);
  RankPage& page = *writing.page;
  page.view_error =
      write_summed(writing.file, RankHeading::view_offset, writing.view, page.view_sum);
  return 0;
}

/// Each page that the program writes to while the copy lives is there twice.
bool has_room_for_copy(std::uint64_t mem_bytes) {
  rusage usage{};
  ::getrusage(RUSAGE_SELF, &usage);
  const std::uint64_t peak_bytes = static_cast<std::uint64_t>(usage.ru_maxrss) * 1024;
  return mem_bytes == 0 || 2 * peak_bytes <= mem_bytes - mem_bytes / spare_parts;
}

/// Unlike fork, this runs none of the program's handlers and gives it no child. Not positive if it
/// fails.
pid_t start_copy(Writing& writing) {
  alignas(std::max_align_t) std::array<std::uint8_t, 65536> stack;
  sigset_t all;
  sigset_t before;
  ::sigfillset(&all);
  ::pthread_sigmask(SIG_SETMASK, &all, &before);
  const pid_t copy =
      ::clone(write_view, stack.data() + stack.size(), CLONE_PARENT | SIGCHLD, &writing);
  ::pthread_sigmask(SIG_SETMASK, &before, nullptr);
  return copy;
}

/// Writing past it would raise a signal that ends the program.
bool is_over_file_limit(std::uint64_t bytes) {
  rlimit limit{};
  return ::getrlimit(RLIMIT_FSIZE, &limit) == 0 && bytes > limit.rlim_cur;
}

}  // namespace

void snapshot_view(ByteView view, const std::string& path, std::uint64_t mem_bytes,
                   RankPage& page) {
  page.view_bytes = view.size();
  page.view_sum = 0;
  page.copy = 0;
  page.view_error = EFBIG;
  if (is_over_file_limit(RankHeading::view_offset + view.size())) return;
  const Descriptor file(::open(path.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600));
  page.view_error = file ? ECANCELED : errno;
  if (!file) return;
  Writing writing{file.get(), view, &page};
  if (view.size() > most_bytes_in_place && has_room_for_copy(mem_bytes)) {
    page.copy = std::max(start_copy(writing), 0);
  }
  if (page.copy == 0) write_view(&writing);
}

}  // namespace mesh::worker
