// The system calls on segment files, and which of their failures may pass.
#include "store/segment_files.hpp"

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <cerrno>

namespace mesh {
namespace {

constexpr std::uint64_t segment_block_bytes = 4096;
/// The kernel keeps this much of what was appended last, with which applied rows are compared. The
/// rest gives its pages to the next appends, and so pushes nothing of the items' own out of memory.
constexpr std::uint64_t segment_cached_bytes = 12U << 20U;

Error segment_has_no_room(const std::string& path) {
  const std::string words = errno == ENOSPC ? "the disk is full" : errno_text(errno);
  return unavailable("cannot use {}: {}; check that its disk has room", path, words);
}

Error segment_is_unusable(const std::string& path) {
  const std::string words = errno_text(errno);
  return failure("cannot use {}: {}; check the file and its disk", path, words);
}

Descriptor open_segment_path(const std::string& path, int flags) {
  return Descriptor(::open(path.c_str(), flags | O_CLOEXEC, 0600));
}

/// A failed sync does not pass: the kernel may have dropped the pages that it could not write.
Result<> sync_segment_names(const std::string& folder) {
  const Descriptor opened = open_segment_path(folder, O_RDONLY | O_DIRECTORY);
  if (!opened) return segment_has_no_room(folder);
  if (::fsync(opened.get()) != 0) return segment_is_unusable(folder);
  return {};
}

}  // namespace

std::string SegmentFiles::path(std::uint64_t segment) const {
  return fmt::format("{}/{:010}", folder_, segment);
}

Result<> SegmentFiles::begin(std::uint64_t segment) {
  seal();
  if (::mkdir(folder_.c_str(), 0700) != 0 && errno != EEXIST) return segment_has_no_room(folder_);
  const std::string name = path(segment);
  Descriptor made = open_segment_path(name, O_WRONLY | O_CREAT | O_TRUNC);
  if (!made) return segment_has_no_room(name);
  // A process that was killed may have made the folder, and not synced its name.
  for (const std::string& holder : {folder_, folder_ + "/.."}) {
    if (auto synced = sync_segment_names(holder); !synced) return synced;
  }
  file_ = std::move(made);
  end_ = {.segment = segment};
  kept_bytes_ = 0;
  return {};
}

Result<SegmentPlace> SegmentFiles::append(ByteView bytes) {
  const SegmentPlace start = end_;
  const std::string name = path(end_.segment);
  unsynced_ = true;
  while (!bytes.empty()) {
    const ssize_t written =
        ::pwrite(file_.get(), bytes.data(), bytes.size(), static_cast<off_t>(end_.offset));
    if (written < 0 && errno == EINTR) continue;
    if (written <= 0) return segment_has_no_room(name);
    end_.offset += static_cast<std::uint64_t>(written);
    bytes = bytes.subspan(static_cast<std::size_t>(written));
  }
  return start;
}

Result<> SegmentFiles::sync() {
  if (!std::exchange(unsynced_, false)) return {};
  const std::string name = path(end_.segment);
  if (::fdatasync(file_.get()) != 0) return segment_is_unusable(name);
  uncache_older_bytes();
  return {};
}

void SegmentFiles::uncache_older_bytes() const {
  if (end_.offset <= segment_cached_bytes) return;
  ::posix_fadvise(file_.get(), 0, static_cast<off_t>(end_.offset - segment_cached_bytes),
                  POSIX_FADV_DONTNEED);
  if (kept_bytes_ > segment_cached_bytes) return;
  if (const Descriptor before = open_segment_path(path(end_.segment - 1), O_RDONLY)) {
    ::posix_fadvise(before.get(), 0, 0, POSIX_FADV_DONTNEED);
  }
}

void SegmentFiles::take_back() {
  unsynced_ = false;
  if (!file_) return;
  end_.offset = kept_bytes_;
  if (kept_bytes_ == 0) {
    seal();
    ::unlink(path(end_.segment).c_str());
  } else if (::ftruncate(file_.get(), static_cast<off_t>(kept_bytes_)) != 0) {
    seal();
  }
}

Result<> SegmentFiles::read(const SegmentPlace& from, std::span<std::uint8_t> into) const {
  const std::string name = path(from.segment);
  const Descriptor opened = open_segment_path(name, O_RDONLY);
  if (!opened && errno == ENOENT) return failure("{} is damaged: the file is missing", name);
  if (!opened) {
    const bool passes = errno == EMFILE || errno == ENFILE || errno == ENOMEM;
    return passes ? segment_has_no_room(name) : segment_is_unusable(name);
  }
  for (std::uint64_t offset = from.offset; !into.empty();) {
    const ssize_t got = ::pread(opened.get(), into.data(), into.size(), static_cast<off_t>(offset));
    if (got < 0 && errno == EINTR) continue;
    if (got < 0) return segment_is_unusable(name);
    if (got == 0) return failure("{} is damaged: the file is cut short", name);
    offset += static_cast<std::uint64_t>(got);
    into = into.subspan(static_cast<std::size_t>(got));
  }
  return {};
}

bool SegmentFiles::is_gone(std::uint64_t segment) const {
  const std::string name = path(segment);
  return ::access(name.c_str(), F_OK) != 0 && errno == ENOENT;
}

Result<std::vector<SegmentStretch>> SegmentFiles::idle_blocks(
    std::uint64_t segment, const std::vector<SegmentStretch>& used) const {
  std::vector<SegmentStretch> idle;
  const std::string name = path(segment);
  const Descriptor opened = open_segment_path(name, O_RDONLY);
  // Whoever reads its rows is told that it is missing.
  if (!opened && errno == ENOENT) return idle;
  struct stat status {};
  if (!opened || ::fstat(opened.get(), &status) != 0) return segment_has_no_room(name);
  const auto consider = [&](std::uint64_t from, std::uint64_t to) {
    from = (from + segment_block_bytes - 1) / segment_block_bytes * segment_block_bytes;
    to = to / segment_block_bytes * segment_block_bytes;
    if (from >= to) return;
    const off_t data = ::lseek(opened.get(), static_cast<off_t>(from), SEEK_DATA);
    if (data >= 0 && static_cast<std::uint64_t>(data) < to) idle.push_back({from, to - from});
  };
  std::uint64_t reached = 0;
  for (const SegmentStretch& stretch : used) {
    consider(reached, stretch.offset);
    reached = std::max(reached, stretch.offset + stretch.length);
  }
  consider(reached, static_cast<std::uint64_t>(status.st_size));
  return idle;
}

Result<> SegmentFiles::punch(std::uint64_t segment,
                             const std::vector<SegmentStretch>& blocks) const {
  const std::string name = path(segment);
  const Descriptor opened = open_segment_path(name, O_WRONLY);
  if (!opened) return segment_has_no_room(name);
  Result<> punched;
  for (const SegmentStretch& stretch : blocks) {
    if (::fallocate(opened.get(), FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE,
                    static_cast<off_t>(stretch.offset), static_cast<off_t>(stretch.length)) != 0) {
      if (errno != EOPNOTSUPP) punched = segment_has_no_room(name);
      break;
    }
  }
  if (::fsync(opened.get()) != 0) return segment_is_unusable(name);
  return punched;
}

Result<> SegmentFiles::remove(std::uint64_t segment) {
  if (segment == current()) seal();
  const std::string name = path(segment);
  if (::unlink(name.c_str()) == 0) return sync_segment_names(folder_);
  return errno == ENOENT ? Result<>{} : segment_is_unusable(name);
}

}  // namespace mesh
