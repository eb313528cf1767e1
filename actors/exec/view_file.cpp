// Copies between a view's file and chunks.
#include "exec/view_file.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include <cerrno>
#include <system_error>
#include <thread>

#include "base/units.hpp"
#include "exec/processes.hpp"
#include "exec/service_program.hpp"
#include "exec/view_chunk.hpp"

namespace mesh {
namespace {

constexpr std::uint64_t largest_page_bytes = std::uint64_t{64} << 10U;
/// In blocks of 512 bytes. Freeing less than this costs no more than starting a thread.
constexpr blkcnt_t few_blocks = 512;

}  // namespace

Result<ViewFile> ViewFile::create(std::uint64_t limit_bytes) {
  if (limit_bytes > largest_view_bytes) {
    return failure("a view limit of {} is over {}; lower it", format_size(limit_bytes),
                   format_size(largest_view_bytes));
  }
  ViewFile view(Descriptor{::memfd_create("mesh-view", MFD_CLOEXEC | MFD_ALLOW_SEALING)},
                limit_bytes);
  if (view.file_ && ::ftruncate(view.descriptor(), static_cast<off_t>(view.file_bytes())) == 0 &&
      ::fcntl(view.descriptor(), F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) == 0) {
    return view;
  }
  return failure("cannot make room for a view of up to {}: {}", format_size(limit_bytes),
                 errno == EFBIG ? "it is over ulimit -f; raise that" : describe_shortage(errno));
}

std::uint64_t ViewFile::file_bytes() const {
  return (limit_bytes_ / largest_page_bytes + 1) * largest_page_bytes;
}

Result<> ViewFile::read(std::uint64_t offset, std::span<std::uint8_t> into) const {
  while (!into.empty()) {
    const ssize_t got = ::pread(file_.get(), into.data(), into.size(), static_cast<off_t>(offset));
    if (got <= 0) return system_failure("cannot read the view");
    into = into.subspan(static_cast<std::size_t>(got));
    offset += static_cast<std::uint64_t>(got);
  }
  return {};
}

Result<> ViewFile::check_room(std::uint64_t offset, std::uint64_t size) const {
  if (offset <= limit_bytes_ && size <= limit_bytes_ - offset) return {};
  return failure("the view is over the program's limit of {}", format_size(limit_bytes_));
}

Result<> ViewFile::write(std::uint64_t offset, ByteView bytes) const {
  if (auto room = check_room(offset, bytes.size()); !room) return room;
  while (!bytes.empty()) {
    const ssize_t put =
        ::pwrite(file_.get(), bytes.data(), bytes.size(), static_cast<off_t>(offset));
    if (put <= 0) return failure("cannot hold the view: {}", describe_shortage(errno));
    bytes = bytes.subspan(static_cast<std::size_t>(put));
    offset += static_cast<std::uint64_t>(put);
  }
  return {};
}

void ViewFile::clear(Range range) const {
  if (is_empty(range)) return;
  ::fallocate(file_.get(), FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE,
              static_cast<off_t>(range.first()), static_cast<off_t>(length(range)));
}

Result<ViewPieces> ViewFile::pieces_of(const Payload& chunk) const {
  const auto checked = check_chunk(chunk);
  if (!checked) return checked.error();
  const std::vector<std::uint64_t>& layout = checked->layout;
  ByteView rest = checked->bytes;
  ViewPieces pieces{.chunk = chunk, .bytes = rest};
  std::size_t at = 0;
  for (; at + 1 < layout.size() && layout[at + 1] <= rest.size(); at += 2) {
    if (auto room = check_room(layout[at], layout[at + 1]); !room) return room.error();
    pieces.places.emplace_back(layout[at], layout[at] + layout[at + 1]);
    rest = rest.subspan(layout[at + 1]);
  }
  if (at < layout.size() || !rest.empty()) return failure("a chunk is not of a program's view");
  return pieces;
}

Result<> ViewFile::write(const ViewPieces& pieces) const {
  ByteView rest = pieces.bytes;
  for (const Range& place : pieces.places) {
    if (auto written = write(place.first(), rest.first(length(place))); !written) return written;
    rest = rest.subspan(length(place));
  }
  return {};
}

void ViewFile::close_aside() {
  struct stat status {};
  if (::fstat(file_.get(), &status) == 0 && status.st_blocks > few_blocks) {
    try {
      std::thread([file = std::move(file_)] {}).detach();
    } catch (const std::system_error&) {
      // With no thread to be had, the file has been closed here.
      return;
    }
  }
  file_.reset();
}

Result<ViewRound> ViewRound::of(std::vector<Range> ranges, std::uint64_t limit_bytes) {
  ViewRound round;
  std::uint64_t reached = 0;
  for (const Range& range : ranges) {
    if (is_empty(range) || range.first() < reached || range.end() > limit_bytes) {
      return failure("the program's process named bytes outside its view");
    }
    reached = range.end();
    round.ends_.push_back(round.bytes() + length(range));
  }
  round.ranges_ = std::move(ranges);
  return round;
}

Result<Payload> ViewRound::chunk(std::uint64_t index, const ViewFile& view) const {
  if (index >= chunks_for(bytes())) return failure("this round has no chunk {}", index);
  const std::uint64_t first = index * view_chunk_bytes;
  const std::uint64_t end = std::min(bytes(), first + view_chunk_bytes);
  std::vector<std::uint64_t> layout;
  auto place =
      static_cast<std::size_t>(std::upper_bound(ends_.begin(), ends_.end(), first) - ends_.begin());
  for (std::uint64_t at = first; at < end; at = ends_[place++]) {
    layout.push_back(ranges_[place].end() - (ends_[place] - at));
    layout.push_back(std::min(end, ends_[place]) - at);
  }
  ChunkDraft draft(layout, end - first);
  std::span<std::uint8_t> rest = draft.bytes();
  for (std::size_t at = 0; at < layout.size(); at += 2) {
    if (auto got = view.read(layout[at], rest.first(layout[at + 1])); !got) return got.error();
    rest = rest.subspan(layout[at + 1]);
  }
  return std::move(draft).finish();
}

}  // namespace mesh
