// Walks a folder once, and then reads its stream from any chunk.
#include <dirent.h>
#include <endian.h>
#include <fcntl.h>
#include <sys/stat.h>

#include <array>
#include <cstdlib>
#include <cstring>
#include <memory>

#include "base/files.hpp"
#include "base/ranges.hpp"
#include "exec/folder_stream.hpp"
#include "exec/view_chunk.hpp"

namespace mesh {
namespace {

constexpr std::size_t heads_per_write_bytes = std::size_t{64} << 10U;

FolderEntry entry_of(const struct stat& status) {
  return {.mode = status.st_mode,
          .modified_s = static_cast<std::uint64_t>(status.st_mtim.tv_sec),
          .modified_ns = static_cast<std::uint64_t>(status.st_mtim.tv_nsec)};
}

}  // namespace

void FolderEntry::append_to(Bytes& stream) const {
  for (const std::uint64_t number : {mode, modified_s, modified_ns, path_bytes, content_bytes}) {
    for (std::size_t index = 0; index < sizeof number; ++index) {
      stream.push_back(static_cast<std::uint8_t>(number >> (8 * index)));
    }
  }
}

FolderEntry FolderEntry::read(ByteView bytes) {
  std::array<std::uint64_t, encoded_bytes / sizeof(std::uint64_t)> numbers{};
  std::memcpy(numbers.data(), bytes.data(), std::min(bytes.size(), encoded_bytes));
  for (std::uint64_t& number : numbers) number = le64toh(number);
  return {numbers[0], numbers[1], numbers[2], numbers[3], numbers[4]};
}

std::uint64_t FolderEntry::head_bytes() const {
  return encoded_bytes + path_bytes + (S_ISLNK(mode) ? content_bytes : 0);
}

std::uint64_t FolderEntry::file_bytes() const {
  return S_ISREG(mode) ? content_bytes : 0;
}

Result<FolderPacker> FolderPacker::survey(const std::string& folder, const std::string& scratch) {
  auto root = open_file(folder, O_RDONLY | O_DIRECTORY);
  if (!root) return root.error();
  auto heads = open_file(scratch, O_RDWR | O_CREAT | O_TRUNC);
  if (!heads) return heads.error();
  ::unlink(scratch.c_str());
  FolderPacker packer;
  packer.folder_ = folder;
  packer.root_ = std::move(*root);
  packer.heads_ = std::move(*heads);
  Result<> done = packer.walk(packer.root_.get(), ".", "");
  if (done) done = packer.add({}, "");
  if (!done) return done.error();
  return packer;
}

Result<> FolderPacker::walk(int parent, const char* name, const std::string& path) {
  const auto trouble = [&] { return system_failure("cannot read " + folder_ + "/" + path); };
  struct stat status {};
  if (::fstatat(parent, name, &status, AT_SYMLINK_NOFOLLOW) != 0) return trouble();
  if (!S_ISDIR(status.st_mode)) return add_leaf(parent, name, status, path);
  if (auto added = add(entry_of(status), path); !added) return added;

  Descriptor folder(::openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC));
  if (!folder) return trouble();
  const std::unique_ptr<DIR, int (*)(DIR*)> listing(::fdopendir(folder.get()), ::closedir);
  if (!listing) return trouble();
  const int inside = folder.release();
  while (true) {
    errno = 0;
    const dirent* found = ::readdir(listing.get());
    if (found == nullptr) return errno == 0 ? Result<>{} : trouble();
    const std::string child = found->d_name;
    if (child == "." || child == "..") continue;
    auto walked =
        walk(inside, child.c_str(), path.empty() ? child : fmt::format("{}/{}", path, child));
    if (!walked) return walked;
  }
}

Result<> FolderPacker::add_leaf(int parent, const char* name, const struct stat& status,
                                const std::string& path) {
  FolderEntry entry = entry_of(status);
  if (S_ISREG(status.st_mode)) {
    entry.content_bytes = static_cast<std::uint64_t>(status.st_size);
    return add(entry, path);
  }
  if (!S_ISLNK(status.st_mode)) return {};
  std::string target(FolderEntry::longest_path_bytes, '\0');
  const ssize_t size = ::readlinkat(parent, name, target.data(), target.size());
  if (size < 0) return system_failure("cannot read " + on_disk(path));
  entry.content_bytes = static_cast<std::uint64_t>(size);
  return add(entry, path, std::string_view{target}.substr(0, entry.content_bytes));
}

Result<> FolderPacker::add(FolderEntry entry, const std::string& path, std::string_view target) {
  if (path.size() > FolderEntry::longest_path_bytes) {
    return failure("a path in {} is over {} bytes; shorten {}...", root_ ? folder_ : "a folder",
                   FolderEntry::longest_path_bytes, path.substr(0, 80));
  }
  entry.path_bytes = path.size();
  if (path.empty() && S_ISDIR(entry.mode)) entry.content_bytes = FolderEntry::stream_format;
  entry.append_to(unwritten_heads_);
  unwritten_heads_.insert(unwritten_heads_.end(), path.begin(), path.end());
  unwritten_heads_.insert(unwritten_heads_.end(), target.begin(), target.end());
  // FNV-1a.
  for (const std::uint8_t byte : ByteView{unwritten_heads_}.last(entry.head_bytes())) {
    version_ = (version_ ^ byte) * 0x100000001B3U;
  }
  const Mark mark = end_;
  end_.in_heads += entry.head_bytes();
  end_.in_stream += entry.head_bytes() + entry.file_bytes();
  file_bytes_ += entry.file_bytes();
  marks_.resize(chunks_for(end_.in_stream), mark);
  const bool is_last = entry.mode == 0;
  return unwritten_heads_.size() >= heads_per_write_bytes || (is_last && heads_) ? write_heads()
                                                                                 : Result<>{};
}

Result<> FolderPacker::write_heads() {
  if (!heads_) {
    std::string name = folder_ + "/mesh-list-XXXXXX";
    heads_.reset(::mkostemp(name.data(), O_CLOEXEC));
    if (!heads_) return system_failure("cannot make a list of files in " + folder_);
    ::unlink(name.c_str());
  }
  if (write_all(heads_.get(), std::exchange(unwritten_heads_, {}))) return {};
  return system_failure(root_ ? "cannot list the folder in the member's spool"
                              : "cannot write a list of files in " + folder_);
}

Result<Bytes> FolderPacker::read_heads(std::uint64_t offset, std::size_t length) const {
  if (heads_) return read_at(heads_.get(), offset, length);
  return to_bytes(ByteView{unwritten_heads_}.subspan(offset, length));
}

Result<> FolderPacker::read(std::uint64_t offset, std::span<std::uint8_t> into) const {
  const Range wanted{offset, offset + into.size()};
  const auto place_of = [&](const Range& part) {
    return into.subspan(part.first() - offset, length(part));
  };
  for (Mark mark = marks_.at(offset / view_chunk_bytes); mark.in_stream < wanted.end();) {
    auto head = read_heads(mark.in_heads, FolderEntry::encoded_bytes);
    const FolderEntry entry = FolderEntry::read(head ? *head : Bytes(1));
    if (head) head = read_heads(mark.in_heads, entry.head_bytes());
    if (!head || head->size() < entry.head_bytes()) return failure("cannot read the folder's list");

    const std::uint64_t content_at = mark.in_stream + entry.head_bytes();
    if (const Range part = overlap(wanted, {mark.in_stream, content_at}); !is_empty(part)) {
      std::memcpy(place_of(part).data(), &(*head)[part.first() - mark.in_stream], length(part));
    }
    mark = {mark.in_heads + entry.head_bytes(), content_at + entry.file_bytes()};
    if (const Range part = overlap(wanted, {content_at, mark.in_stream}); !is_empty(part)) {
      const std::string path{as_text(*head).substr(FolderEntry::encoded_bytes)};
      if (auto got = read_file_part(entry, path, part.first() - content_at, place_of(part)); !got)
        return got;
    }
  }
  return {};
}

Result<> FolderPacker::read_file_part(const FolderEntry& entry, const std::string& path,
                                      std::uint64_t offset, std::span<std::uint8_t> into) const {
  constexpr int flags = O_RDONLY | O_NONBLOCK | O_CLOEXEC;
  const std::string whole = on_disk(path);
  const Descriptor file(root_ ? ::openat(root_.get(), path.c_str(), flags | O_NOFOLLOW)
                              : ::open(whole.c_str(), flags));
  while (!into.empty()) {
    const ssize_t got =
        file ? ::pread(file.get(), into.data(), into.size(), static_cast<off_t>(offset)) : -1;
    if (got < 0) return system_failure("cannot read " + whole);
    if (got == 0) return failure("{} was cut short while it was copied", whole);
    into = into.subspan(static_cast<std::size_t>(got));
    offset += static_cast<std::uint64_t>(got);
  }
  // Nothing keeps a user's own files still while they are read.
  struct stat status {};
  if (root_ || ::fstat(file.get(), &status) != 0) return {};
  const FolderEntry present = entry_of(status);
  if (present.modified_s == entry.modified_s && present.modified_ns == entry.modified_ns) return {};
  return failure("{} changed while it was copied", whole);
}

}  // namespace mesh
