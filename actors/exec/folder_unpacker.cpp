// Makes the entries of a folder's stream, as its bytes come.
#include <fcntl.h>
#include <sys/stat.h>

#include <array>
#include <cstring>

#include "base/files.hpp"
#include "base/formats.hpp"
#include "exec/folder_stream.hpp"
#include "exec/view_chunk.hpp"

namespace mesh {
namespace {

/// Up to this many entries are synced one by one. For more, one sync of the file system is faster.
constexpr std::uint64_t few_entries = 64;
/// Fewer zeros than this are not worth a hole, nor fewer bytes an early start of their writing.
constexpr std::size_t large_piece_bytes = std::size_t{64} << 10U;

Error unsound() {
  return bad_input("the copy of the folder is damaged");
}

std::array<timespec, 2> times_of(const FolderEntry& entry) {
  return {{{0, UTIME_OMIT},
           {static_cast<time_t>(entry.modified_s), static_cast<long>(entry.modified_ns)}}};
}

/// Set-user-id and set-group-id files would be another user's here.
mode_t permissions_of(const FolderEntry& entry) {
  const mode_t kept = S_ISDIR(entry.mode) ? ALLPERMS : ACCESSPERMS;
  return static_cast<mode_t>(entry.mode) & kept;
}

}  // namespace

FolderUnpacker::FolderUnpacker(Descriptor root, Purpose purpose) : purpose_(std::move(purpose)) {
  open_.push_back({.descriptor = std::move(root)});
}

Result<> FolderUnpacker::feed(ByteView bytes) {
  fed_bytes_ += bytes.size();
  while (!bytes.empty()) {
    if (ended_) return unsound();
    if (auto taken = content_left_ > 0 ? take_content(bytes) : take_head(bytes); !taken) {
      return taken;
    }
  }
  return {};
}

Result<> FolderUnpacker::take_head(ByteView& bytes) {
  const auto fill_to = [&](std::size_t size) {
    const std::size_t count = std::min(bytes.size(), size - std::min(size, head_.size()));
    head_.insert(head_.end(), bytes.data(), bytes.data() + count);
    bytes = bytes.subspan(count);
    return head_.size() >= size;
  };
  if (!fill_to(FolderEntry::encoded_bytes)) return {};
  const FolderEntry entry = FolderEntry::read(head_);
  if (entries_ == 0 && S_ISDIR(entry.mode) && entry.content_bytes > FolderEntry::stream_format) {
    return bad_input("{}", newer_format("the copy of the folder", entry.content_bytes,
                                        FolderEntry::stream_format)
                               .message);
  }
  if (entry.path_bytes > FolderEntry::longest_path_bytes ||
      (S_ISLNK(entry.mode) && entry.content_bytes > FolderEntry::longest_path_bytes)) {
    return unsound();
  }
  if (!fill_to(entry.head_bytes())) return {};
  const std::string names{as_text(std::exchange(head_, {})).substr(FolderEntry::encoded_bytes)};
  if (entries_++ == 0) {
    open_.front().entry = entry;
    // Its member must be able to move it.
    open_.front().entry.mode |= S_IRWXU;
    return S_ISDIR(entry.mode) && names.empty() ? Result<>{} : unsound();
  }
  ended_ = entry.mode == 0;
  if (ended_) return {};
  return make(entry, names.substr(0, entry.path_bytes), names.substr(entry.path_bytes));
}

Result<> FolderUnpacker::make(const FolderEntry& entry, const std::string& path,
                              const std::string& target) {
  const std::size_t slash = path.rfind('/');
  const std::string above = slash == std::string::npos ? "" : path.substr(0, slash);
  const std::string name = path.substr(slash + 1);
  while (open_.size() > 1 && open_.back().path != above) {
    if (auto closed = close_innermost(); !closed) return closed;
  }
  if (open_.back().path != above || slash == 0 || name.empty() || name == "." || name == ".." ||
      path.find('\0') != std::string::npos) {
    return unsound();
  }
  const int parent = open_.back().descriptor.get();
  Descriptor made;
  if (S_ISLNK(entry.mode)) {
    if (::symlinkat(target.c_str(), parent, name.c_str()) == 0) {
      ::utimensat(parent, name.c_str(), times_of(entry).data(), AT_SYMLINK_NOFOLLOW);
      return {};
    }
  } else if (S_ISREG(entry.mode)) {
    made.reset(::openat(parent, name.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600));
  } else if (!S_ISDIR(entry.mode)) {
    return unsound();
  } else if (::mkdirat(parent, name.c_str(), S_IRWXU) == 0) {
    made.reset(::openat(parent, name.c_str(), O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC));
  }
  if (!made) return system_failure("cannot make " + path + " in " + purpose_.name);
  open_.push_back({std::move(made), path, entry});
  content_left_ = entry.file_bytes();
  file_bytes_ += content_left_;
  return S_ISREG(entry.mode) && content_left_ == 0 ? close_innermost() : Result<>{};
}

Result<> FolderUnpacker::take_content(ByteView& bytes) {
  const ByteView piece = bytes.first(std::min<std::uint64_t>(bytes.size(), content_left_));
  bytes = bytes.subspan(piece.size());
  content_left_ -= piece.size();
  const Open& file = open_.back();
  const int descriptor = file.descriptor.get();
  const auto size = static_cast<off_t>(piece.size());
  const auto end = static_cast<off_t>(file.entry.content_bytes - content_left_);
  const bool large = piece.size() >= large_piece_bytes;
  const bool written = large && all_zero(piece) ? ::ftruncate(descriptor, end) == 0 &&
                                                      ::lseek(descriptor, end, SEEK_SET) == end
                                                : static_cast<bool>(write_all(descriptor, piece));
  if (!written) return system_failure("cannot write " + file.path + " in " + purpose_.name);
  if (large && purpose_.durable)
    ::sync_file_range(descriptor, end - size, size, SYNC_FILE_RANGE_WRITE);
  return content_left_ == 0 ? close_innermost() : Result<>{};
}

/// Comes after all writing to the entry, which would change its time and may need its rights.
Result<> FolderUnpacker::settle(const Open& open) const {
  const int descriptor = open.descriptor.get();
  if (::fchmod(descriptor, permissions_of(open.entry)) != 0 ||
      ::futimens(descriptor, times_of(open.entry).data()) != 0 ||
      (purpose_.durable && entries_ <= few_entries && ::fsync(descriptor) != 0)) {
    return system_failure("cannot write " + open.path + " in " + purpose_.name);
  }
  return {};
}

Result<> FolderUnpacker::close_innermost() {
  Result<> settled = settle(open_.back());
  open_.pop_back();
  return settled;
}

Result<> FolderUnpacker::finish() {
  if (!ended_) return bad_input("the copy of the folder is cut short");
  while (open_.size() > 1) {
    if (auto closed = close_innermost(); !closed) return closed;
  }
  if (auto settled = settle(open_.front()); !settled) return settled;
  if (purpose_.durable && entries_ > few_entries && ::syncfs(open_.front().descriptor.get()) != 0) {
    return system_failure("cannot sync " + purpose_.name);
  }
  return {};
}

}  // namespace mesh
