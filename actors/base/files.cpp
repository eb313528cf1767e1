// File I/O that finishes what it starts, or says why not.
#include "base/files.hpp"

#include <fcntl.h>

#include <array>
#include <cerrno>
#include <cstdio>

#include "base/units.hpp"

namespace mesh {

Result<Descriptor> open_file(const std::string& path, int flags, mode_t mode) {
  Descriptor file(::open(path.c_str(), flags | O_CLOEXEC, mode));
  if (!file) return system_failure("cannot open " + path);
  return file;
}

Result<> write_all(int descriptor, ByteView bytes) {
  while (!bytes.empty()) {
    const ssize_t written = ::write(descriptor, bytes.data(), bytes.size());
    if (written < 0 && errno != EINTR) return system_failure("cannot write");
    if (written > 0) bytes = bytes.subspan(static_cast<std::size_t>(written));
  }
  return {};
}

Result<Bytes> read_at(int descriptor, std::uint64_t offset, std::size_t length) {
  Bytes bytes(length);
  std::size_t filled = 0;
  while (filled < length) {
    const ssize_t got =
        ::pread(descriptor, &bytes[filled], length - filled, static_cast<off_t>(offset + filled));
    if (got == 0) break;
    if (got < 0 && errno != EINTR) return system_failure("cannot read");
    if (got > 0) filled += static_cast<std::size_t>(got);
  }
  bytes.resize(filled);
  return bytes;
}

Result<std::string> read_file(const std::string& path, std::size_t limit_bytes) {
  const auto file = open_file(path, O_RDONLY);
  if (!file) return file.error();
  std::string content;
  std::array<char, 16384> block{};
  while (content.size() <= limit_bytes) {
    const ssize_t got = ::read(file->get(), block.data(), block.size());
    if (got == 0) return content;
    if (got < 0 && errno != EINTR) return system_failure("cannot read " + path);
    if (got > 0) content.append(block.data(), static_cast<std::size_t>(got));
  }
  return failure("{} is over the limit of {}", path, format_size(limit_bytes));
}

std::string read_kernel_file(const std::string& path) {
  constexpr std::size_t limit_bytes = std::size_t{16} << 20U;
  auto text = read_file(path, limit_bytes);
  return text ? std::move(*text) : std::string{};
}

Result<> sync_folder(const std::string& path) {
  const auto folder = open_file(path, O_RDONLY | O_DIRECTORY);
  if (!folder) return folder.error();
  if (::fsync(folder->get()) != 0) return system_failure("cannot sync " + path);
  return {};
}

Result<> replace_file(const std::string& path, ByteView content) {
  const std::string draft = path + ".new";
  const auto file = open_file(draft, O_WRONLY | O_CREAT | O_TRUNC);
  if (!file) return file.error();
  if (!write_all(file->get(), content) || ::fsync(file->get()) != 0 ||
      std::rename(draft.c_str(), path.c_str()) != 0) {
    return system_failure("cannot write " + path);
  }
  const std::size_t slash = path.rfind('/');
  return sync_folder(slash == std::string::npos ? "." : path.substr(0, slash + 1));
}

}  // namespace mesh
