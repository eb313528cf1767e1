// The system calls on segment files, and which of their failures may pass.
#include "store/segment_folder.hpp"

#include <fcntl.h>
#include <sys/stat.h>

#include <cerrno>
#include <utility>

#include "base/descriptor.hpp"

namespace mesh {
namespace {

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
Result<> sync_segment_path(const std::string& path) {
  const Descriptor opened = open_segment_path(path, O_RDONLY);
  if (!opened) return errno == ENOENT ? Result<>{} : segment_has_no_room(path);
  if (::fsync(opened.get()) != 0) return segment_is_unusable(path);
  return {};
}

class KernelSegmentFolder final : public SegmentFolder {
 public:
  explicit KernelSegmentFolder(std::string path) : path_(std::move(path)) {}

  std::string path() const override { return path_; }

  Result<> make(std::uint64_t segment) override {
    file_.reset();
    if (::mkdir(path_.c_str(), 0700) != 0 && errno != EEXIST) return segment_has_no_room(path_);
    name_ = path_of(segment);
    file_ = open_segment_path(name_, O_WRONLY | O_CREAT | O_TRUNC);
    if (!file_) return segment_has_no_room(name_);
    end_ = {.segment = segment};
    follows_cached_ = true;
    return {};
  }

  Result<> write(const SegmentPlace& at, ByteView bytes) override {
    for (end_.offset = at.offset; !bytes.empty();) {
      const ssize_t written =
          ::pwrite(file_.get(), bytes.data(), bytes.size(), static_cast<off_t>(end_.offset));
      if (written < 0 && errno == EINTR) continue;
      if (written <= 0) return segment_has_no_room(name_);
      end_.offset += static_cast<std::uint64_t>(written);
      bytes = bytes.subspan(static_cast<std::size_t>(written));
    }
    return {};
  }

  Result<> cut(const SegmentPlace& end) override {
    end_.offset = end.offset;
    if (::ftruncate(file_.get(), static_cast<off_t>(end.offset)) == 0) return {};
    return segment_has_no_room(name_);
  }

  Result<> punch(std::uint64_t segment, const SegmentStretch& stretch) override {
    const std::string name = path_of(segment);
    const Descriptor opened = open_segment_path(name, O_WRONLY);
    if (!opened) return segment_has_no_room(name);
    const int punched =
        ::fallocate(opened.get(), FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE,
                    static_cast<off_t>(stretch.offset), static_cast<off_t>(stretch.length));
    return punched == 0 || errno == EOPNOTSUPP ? Result<>{} : segment_has_no_room(name);
  }

  Result<> remove(std::uint64_t segment) override {
    // An open file would keep its room.
    if (segment == end_.segment) file_.reset();
    const std::string name = path_of(segment);
    if (::unlink(name.c_str()) == 0 || errno == ENOENT) return {};
    return errno == ENOSPC || errno == EDQUOT ? segment_has_no_room(name)
                                              : segment_is_unusable(name);
  }

  Result<> sync(std::uint64_t segment) override {
    if (!file_ || segment != end_.segment) return sync_segment_path(path_of(segment));
    if (::fsync(file_.get()) != 0) return segment_is_unusable(name_);
    uncache_older_bytes();
    return {};
  }

  Result<> sync_names() override { return sync_segment_path(path_); }
  Result<> sync_own_name() override { return sync_segment_path(path_ + "/.."); }

  Result<> read(const SegmentPlace& from, std::span<std::uint8_t> into) const override {
    const std::string name = path_of(from.segment);
    const Descriptor opened = open_segment_path(name, O_RDONLY);
    if (!opened && errno == ENOENT) return failure("{} is damaged: the file is missing", name);
    if (!opened) {
      const bool passes = errno == EMFILE || errno == ENFILE || errno == ENOMEM;
      return passes ? segment_has_no_room(name) : segment_is_unusable(name);
    }
    for (auto offset = static_cast<off_t>(from.offset); !into.empty();) {
      const ssize_t got = ::pread(opened.get(), into.data(), into.size(), offset);
      if (got < 0 && errno == EINTR) continue;
      if (got < 0) return segment_is_unusable(name);
      if (got == 0) return failure("{} is damaged: the file is cut short", name);
      offset += got;
      into = into.subspan(static_cast<std::size_t>(got));
    }
    return {};
  }

  Result<Filled> filled(std::uint64_t segment) const override {
    const std::string name = path_of(segment);
    const Descriptor opened = open_segment_path(name, O_RDONLY);
    if (!opened && errno == ENOENT) return Filled{};
    if (!opened) return segment_has_no_room(name);
    std::vector<SegmentStretch> stretches;
    for (off_t hole = 0;;) {
      const off_t data = ::lseek(opened.get(), hole, SEEK_DATA);
      if (data < 0 && errno == ENXIO) return Filled{std::move(stretches)};
      hole = data < 0 ? data : ::lseek(opened.get(), data, SEEK_HOLE);
      if (hole <= data) return segment_has_no_room(name);
      stretches.push_back(
          {static_cast<std::uint64_t>(data), static_cast<std::uint64_t>(hole - data)});
    }
  }

 private:
  void uncache_older_bytes() {
    if (end_.offset <= segment_cached_bytes) return;
    ::posix_fadvise(file_.get(), 0, static_cast<off_t>(end_.offset - segment_cached_bytes),
                    POSIX_FADV_DONTNEED);
    if (!std::exchange(follows_cached_, false)) return;
    if (const Descriptor before = open_segment_path(path_of(end_.segment - 1), O_RDONLY)) {
      ::posix_fadvise(before.get(), 0, 0, POSIX_FADV_DONTNEED);
    }
  }

  std::string path_;
  /// The file that was made last.
  Descriptor file_;
  std::string name_;
  SegmentPlace end_;
  /// The end of the one before it may still be in memory.
  bool follows_cached_ = false;
};

}  // namespace

std::string SegmentFolder::path_of(std::uint64_t segment) const {
  return fmt::format("{}/{:010}", path(), segment);
}

std::unique_ptr<SegmentFolder> make_segment_folder(std::string path) {
  return std::make_unique<KernelSegmentFolder>(std::move(path));
}

}  // namespace mesh
