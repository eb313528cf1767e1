// Blobs as files named by their hash, with drafts in a folder beside them.
#include "store/blob_files.hpp"

#include <dirent.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdio>

#include "base/files.hpp"
#include "base/user_folders.hpp"

namespace mesh {
namespace {

/// How much of a draft may be unwritten, which bounds the time that its final sync takes.
constexpr std::uint64_t max_dirty_bytes = std::uint64_t{16} << 20U;

Result<> write_back(const Descriptor& file, std::uint64_t end, const std::string& path) {
  ::sync_file_range(file.get(), 0, static_cast<off_t>(end), SYNC_FILE_RANGE_WRITE);
  if (end <= max_dirty_bytes) return {};
  // Waiting consumes a write error, which the final sync would then not see.
  const int waited = ::sync_file_range(file.get(), 0, static_cast<off_t>(end - max_dirty_bytes),
                                       SYNC_FILE_RANGE_WAIT_BEFORE);
  if (waited != 0 && (errno == EIO || errno == ENOSPC || errno == EDQUOT)) {
    return system_failure("cannot write " + path);
  }
  return {};
}

Result<Bytes> read_part(const Descriptor& file, const std::string& path, std::uint64_t offset,
                        std::size_t length) {
  auto bytes = read_at(file.get(), offset, length);
  if (!bytes) return failure("{}: {}", path, bytes.error().message);
  return bytes;
}

using OpenFolder = std::unique_ptr<DIR, int (*)(DIR*)>;

OpenFolder open_folder(const std::string& path) {
  return {::opendir(path.c_str()), ::closedir};
}

/// Nothing unless the entry is a plain file that a hash names.
std::optional<std::uint64_t> size_of_blob(DIR* folder, const char* name) {
  struct stat about {};
  if (!is_blob_hash(name) || ::fstatat(::dirfd(folder), name, &about, 0) != 0 ||
      !S_ISREG(about.st_mode)) {
    return std::nullopt;
  }
  return static_cast<std::uint64_t>(about.st_size);
}

std::uint64_t changed_ns(const struct stat& about) {
  constexpr std::uint64_t ns_per_s = 1'000'000'000;
  return static_cast<std::uint64_t>(about.st_ctim.tv_sec) * ns_per_s +
         static_cast<std::uint64_t>(about.st_ctim.tv_nsec);
}

/// When the folder last changed, and the bytes that it had then. It is never synced: one that a
/// power cut has left behind has the wrong time.
using SizeNote = std::array<std::uint64_t, 2>;

class FolderBlobs final : public BlobFiles {
 public:
  explicit FolderBlobs(StateFolder folder)
      : folder_(std::move(folder)), drafts_(folder_.blobs() + "/drafts") {}

  Result<PartialBlobs> prepare() override {
    for (const std::string& needed : {folder_.blobs(), drafts_}) {
      if (::mkdir(needed.c_str(), 0700) != 0 && errno != EEXIST) {
        return system_failure("cannot make " + needed);
      }
    }
    const OpenFolder listing = open_folder(drafts_);
    if (!listing) return system_failure("cannot list " + drafts_);
    PartialBlobs partials;
    while (const dirent* entry = ::readdir(listing.get())) {
      const char* name = std::data(entry->d_name);
      if (const auto size = size_of_blob(listing.get(), name)) {
        partials[name] = *size;
      } else {
        ::unlinkat(::dirfd(listing.get()), name, 0);
      }
    }
    // An earlier run may have ended between a rename and its sync.
    for (const std::string& changed : {folder_.blobs(), folder_.root}) {
      if (const auto synced = sync_folder(changed); !synced) return synced.error();
    }
    return partials;
  }

  std::string path(const std::string& hash) const override {
    invariant(is_blob_hash(hash), "a hash is checked before it becomes a path");
    return folder_.blobs() + "/" + hash;
  }

  std::optional<BlobStamp> stamp(const std::string& hash) const override {
    struct stat about {};
    if (::stat(path(hash).c_str(), &about) != 0 || !S_ISREG(about.st_mode)) return std::nullopt;
    return BlobStamp{.size = static_cast<std::uint64_t>(about.st_size),
                     .changed = changed_ns(about)};
  }

  Result<Bytes> read(const std::string& hash, std::uint64_t offset, std::size_t length) override {
    const auto file = open_file(path(hash), O_RDONLY);
    if (!file) return file.error();
    return read_part(*file, path(hash), offset, length);
  }

  void remove(const std::string& hash) override { ::unlink(path(hash).c_str()); }

  std::vector<std::string> list(bool first, std::size_t count) override {
    if (first) listing_ = open_folder(folder_.blobs());
    std::vector<std::string> hashes;
    while (listing_ && hashes.size() < count) {
      const dirent* entry = ::readdir(listing_.get());
      if (entry == nullptr) {
        listing_.reset();
      } else if (is_blob_hash(std::data(entry->d_name))) {
        hashes.emplace_back(std::data(entry->d_name));
      }
    }
    return hashes;
  }

  std::uint64_t measure() const override {
    const OpenFolder all = open_folder(folder_.blobs());
    std::uint64_t bytes = 0;
    while (const dirent* entry = all ? ::readdir(all.get()) : nullptr) {
      bytes += size_of_blob(all.get(), std::data(entry->d_name)).value_or(0);
    }
    return bytes;
  }

  void note_size(std::uint64_t bytes) override {
    const auto file = open_file(size_path(), O_WRONLY | O_CREAT);
    struct stat folder {};
    if (!file || ::stat(folder_.blobs().c_str(), &folder) != 0) return;
    const SizeNote note{changed_ns(folder), bytes};
    if (::write(file->get(), note.data(), sizeof note) != sizeof note)
      ::unlink(size_path().c_str());
  }

  std::optional<std::uint64_t> noted_size() const override {
    const auto file = open_file(size_path(), O_RDONLY);
    SizeNote note{};
    struct stat folder {};
    const bool holds = file && ::read(file->get(), note.data(), sizeof note) == sizeof note &&
                       ::stat(folder_.blobs().c_str(), &folder) == 0 &&
                       changed_ns(folder) == note[0];
    return holds ? std::optional{note[1]} : std::nullopt;
  }

  /// A file system that does not say has no limit but its own refusals.
  std::uint64_t free_bytes() const override {
    struct statvfs about {};
    if (::statvfs(folder_.root.c_str(), &about) != 0 || about.f_blocks == 0) return UINT64_MAX / 2;
    return std::uint64_t{about.f_bavail} * about.f_frsize;
  }

  Result<std::uint64_t> spooled_size(const std::string& spool_path) const override {
    const bool in_own = spool_path.starts_with(folder_.spool() + "/") &&
                        spool_path.find("/../", folder_.spool().size()) == std::string::npos;
    if (!in_own && !is_in_users_spool(folder_, spool_path)) {
      return bad_input("{} is not in the spool folder {}", spool_path, folder_.spool());
    }
    struct stat about {};
    if (::lstat(spool_path.c_str(), &about) != 0)
      return system_failure("cannot find " + spool_path);
    if (!S_ISREG(about.st_mode)) return bad_input("{} is not a plain file", spool_path);
    return static_cast<std::uint64_t>(about.st_size);
  }

  void remove_spooled(const std::string& spool_path) override {
    if (spooled_size(spool_path)) ::unlink(spool_path.c_str());
  }

  Result<> append(const DraftName& draft, std::uint64_t offset, ByteView bytes) override {
    const std::string name = draft_path(draft);
    const auto file = open_file(name, O_WRONLY | (offset == 0 ? O_CREAT | O_TRUNC : O_APPEND));
    if (!file) return file.error();
    if (!write_all(file->get(), bytes)) return system_failure("cannot write " + name);
    return write_back(*file, offset + bytes.size(), name);
  }

  Result<> take(const std::string& spool_path, const DraftName& draft) override {
    if (is_in_users_spool(folder_, spool_path)) return take_from_user(spool_path, draft);
    if (std::rename(spool_path.c_str(), draft_path(draft).c_str()) != 0) {
      return system_failure(fmt::format("cannot move {} into {}", spool_path, drafts_));
    }
    return {};
  }

  /// A draft that was taken is read once from end to end, so that is when it is written back.
  Result<Bytes> read_draft(const DraftName& draft, std::uint64_t offset,
                           std::size_t length) override {
    if (originals_.contains(draft)) return copy_part(draft, offset, length);
    const std::string name = draft_path(draft);
    const auto file = open_file(name, O_RDONLY);
    if (!file) return file.error();
    if (const auto sent = write_back(*file, offset + length, name); !sent) return sent.error();
    return read_part(*file, name, offset, length);
  }

  Result<> commit(const DraftName& draft, const std::string& hash) override {
    const std::string name = draft_path(draft);
    const auto file = open_file(name, O_RDONLY);
    if (!file) return file.error();
    if (::fsync(file->get()) != 0 || std::rename(name.c_str(), path(hash).c_str()) != 0) {
      return system_failure("cannot write " + path(hash));
    }
    return sync_folder(folder_.blobs());
  }

  void discard(const DraftName& draft) override {
    originals_.erase(draft);
    ::unlink(draft_path(draft).c_str());
  }

 private:
  /// A user may still have it open for writing, and a blob may come to be another user's program.
  /// So it never becomes the blob: it is copied while it is hashed.
  struct Original {
    Descriptor file;
    std::uint64_t size = 0;
  };

  Result<> take_from_user(const std::string& spool_path, const DraftName& draft) {
    auto file = open_left_file(spool_path, O_RDONLY);
    ::unlink(spool_path.c_str());
    if (!file) return file.error();
    const off_t size = ::lseek(file->get(), 0, SEEK_END);
    if (size < 0) return system_failure("cannot read " + spool_path);
    originals_[draft] = {std::move(*file), static_cast<std::uint64_t>(size)};
    return {};
  }

  Result<Bytes> copy_part(const DraftName& draft, std::uint64_t offset, std::size_t length) {
    const Original& original = originals_.at(draft);
    const std::uint64_t left = original.size - std::min(offset, original.size);
    auto bytes = read_at(original.file.get(), offset, std::min<std::uint64_t>(length, left));
    if (!bytes) return bytes;
    if (const auto written = append(draft, offset, *bytes); !written) return written.error();
    return bytes;
  }

  std::string size_path() const { return folder_.blobs() + ".size"; }
  std::string draft_path(const DraftName& draft) const { return drafts_ + "/" + draft; }

  StateFolder folder_;
  std::string drafts_;
  std::map<DraftName, Original> originals_;
  OpenFolder listing_{nullptr, ::closedir};
};

}  // namespace

bool is_blob_hash(std::string_view text) {
  constexpr std::size_t digits = 64;
  return text.size() == digits &&
         text.find_first_not_of("0123456789abcdef") == std::string_view::npos;
}

std::unique_ptr<BlobFiles> BlobFiles::in(const StateFolder& folder) {
  return std::make_unique<FolderBlobs>(folder);
}

}  // namespace mesh
