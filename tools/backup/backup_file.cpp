// Frames and checks a backup's records, and puts a finished file in its place.
#include "backup_file.hpp"

#include <fcntl.h>
#include <sys/stat.h>

#include <cstdio>
#include <cstdlib>

#include "base/checksum.hpp"
#include "base/files.hpp"
#include "base/formats.hpp"
#include "base/frame.hpp"

namespace mesh {
namespace {

constexpr std::string_view magic = "MESHBKUP";
constexpr std::uint32_t backup_format = 1;
constexpr std::size_t number_bytes = sizeof(std::uint32_t);
constexpr std::size_t head_bytes = 2 * number_bytes;
constexpr BackupPlace first_record{magic.size() + number_bytes, backup_format};

void append_number(Bytes& bytes, std::uint64_t number) {
  for (std::size_t index = 0; index < number_bytes; ++index) {
    bytes.push_back(static_cast<std::uint8_t>(number >> (8 * index)));
  }
}

std::uint32_t number_at(ByteView bytes, std::size_t at) {
  std::uint32_t number = 0;
  for (std::size_t index = number_bytes; index-- > 0;) number = number << 8U | bytes[at + index];
  return number;
}

Error as_bad_input(const Error& error) {
  return bad_input("{}", error.message);
}

}  // namespace

Result<BackupReader> BackupReader::open(const std::string& path) {
  auto file = open_file(path, O_RDONLY | O_NONBLOCK);
  if (!file) return as_bad_input(file.error());
  struct stat status {};
  if (::fstat(file->get(), &status) != 0 || !S_ISREG(status.st_mode)) {
    return bad_input("{} is not a plain file; name one that `mesh backup` wrote", path);
  }
  const auto start = read_at(file->get(), 0, first_record.offset);
  if (!start) return failure("{}: {}", path, start.error().message);
  const bool marked = start->size() == first_record.offset && as_text(*start).starts_with(magic);
  const std::uint32_t format = marked ? number_at(*start, magic.size()) : 0;
  if (format == 0)
    return bad_input("{} is not a backup; name a file that `mesh backup` wrote", path);
  if (format > backup_format) return as_bad_input(newer_format(path, format, backup_format));
  BackupReader reader;
  reader.path_ = path;
  reader.file_ = std::move(*file);
  reader.size_ = static_cast<std::uint64_t>(status.st_size);
  reader.place_ = {first_record.offset, format};
  return reader;
}

Result<Payload> BackupReader::next() {
  const auto read = [&](std::uint64_t skipped, std::size_t size) -> Result<Bytes> {
    auto bytes = read_at(file_.get(), place_.offset + skipped, size);
    if (!bytes) return failure("{}: {}", path_, bytes.error().message);
    if (bytes->size() == size) return bytes;
    return bad_input("{} is cut short at byte {}; copy all of it again, or use another backup",
                     path_, size_);
  };
  const auto head = read(0, head_bytes);
  if (!head) return head.error();
  const std::size_t size = number_at(*head, number_bytes);
  if (size > max_frame_bytes) return damaged("a record is too large");
  auto body = read(head_bytes, size + number_bytes);
  if (!body) return body.error();
  const std::uint32_t sum = number_at(*body, size);
  body->resize(size);
  if (sum != crc32c(*body, crc32c(*head, place_.sum))) return damaged("a checksum is wrong");
  place_ = {place_.offset + head_bytes + size + number_bytes, sum};
  return Payload{number_at(*head, 0), std::move(*body)};
}

Error BackupReader::damaged(std::string_view how) const {
  return bad_input("{} is damaged near byte {}: {}; copy it again, or use another backup", path_,
                   place_.offset, how);
}

BackupWriter::~BackupWriter() {
  if (!draft_.empty()) ::unlink(draft_.c_str());
}

Result<> BackupWriter::open() {
  if (struct stat status{}; ::lstat(path_.c_str(), &status) == 0) {
    if (!S_ISREG(status.st_mode)) {
      return bad_input("{} is a folder, a link or a device; name a plain file", path_);
    }
    if (status.st_size > 0 && !BackupReader::open(path_)) {
      return bad_input(
          "{} exists, and is no backup that this mesh can read; remove it, or name another file",
          path_);
    }
  }
  std::string draft = path_ + ".part-XXXXXX";
  file_.reset(::mkostemp(draft.data(), O_CLOEXEC | O_APPEND));
  if (!file_) return as_bad_input(cannot_write());
  draft_ = std::move(draft);
  Bytes start = to_bytes(as_bytes(magic));
  append_number(start, backup_format);
  place_ = first_record;
  return write_all(file_.get(), start) ? Result<>{} : cannot_write();
}

Result<> BackupWriter::append(const Payload& record) {
  Bytes bytes;
  bytes.reserve(head_bytes + record.bytes().size() + number_bytes);
  append_number(bytes, record.kind());
  append_number(bytes, record.bytes().size());
  bytes.insert(bytes.end(), record.bytes().begin(), record.bytes().end());
  const std::uint32_t sum = crc32c(bytes, place_.sum);
  append_number(bytes, sum);
  if (!write_all(file_.get(), bytes)) return cannot_write();
  // A member on this disk must not find gigabytes ahead of its next sync.
  constexpr std::uint64_t stride_bytes = std::uint64_t{8} << 20U;
  const std::uint64_t end = place_.offset + bytes.size();
  if (end / stride_bytes != place_.offset / stride_bytes && ::fdatasync(file_.get()) != 0) {
    return cannot_write();
  }
  place_ = {end, sum};
  return {};
}

Result<> BackupWriter::cut_at(BackupPlace place) {
  if (::ftruncate(file_.get(), static_cast<off_t>(place.offset)) != 0) return cannot_write();
  place_ = place;
  return {};
}

Result<> BackupWriter::finish() {
  if (::fsync(file_.get()) != 0 || std::rename(draft_.c_str(), path_.c_str()) != 0) {
    return cannot_write();
  }
  draft_.clear();
  const std::size_t slash = path_.rfind('/');
  return sync_folder(slash == std::string::npos ? "." : path_.substr(0, slash + 1));
}

}  // namespace mesh
