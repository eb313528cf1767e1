// Keeps a pack's file exactly as long as what has been appended to it.
#include "exec/pack_writer.hpp"

#include <fcntl.h>

#include <algorithm>
#include <cerrno>

#include "base/files.hpp"

namespace mesh {

bool PackWriter::append(ByteView bytes) {
  if (bytes.empty()) return true;
  if (!file_) file_.reset(::open(path_.c_str(), O_RDWR | O_CREAT | O_TRUNC | O_CLOEXEC, 0600));
  if (!file_) return false;
  for (std::size_t done = 0; done < bytes.size();) {
    const ssize_t written = ::pwrite(file_.get(), bytes.data() + done, bytes.size() - done,
                                     static_cast<off_t>(size_ + done));
    if (written < 0 && errno == EINTR) continue;
    if (written < 0) {
      cut(size_);
      return false;
    }
    done += static_cast<std::size_t>(written);
  }
  size_ += bytes.size();
  return true;
}

bool PackWriter::move_tail(std::uint64_t offset, PackWriter& to) {
  constexpr std::uint64_t block_bytes = std::uint64_t{256} << 10U;
  const std::uint64_t size_before = to.size();
  for (std::uint64_t from = offset; from < size_; from += block_bytes) {
    const std::size_t wanted = std::min(block_bytes, size_ - from);
    const auto block = read_at(file_.get(), from, wanted);
    if (block && block->size() != wanted) errno = EIO;
    if (!block || block->size() != wanted || !to.append(*block)) {
      to.cut(size_before);
      return false;
    }
  }
  cut(offset);
  return true;
}

void PackWriter::cut(std::uint64_t size) {
  if (!file_) return;
  const int earlier_error = errno;
  size_ = size;
  // A pack that cannot be shortened would pass stale bytes off as the next payload's.
  if (size == 0 || ::ftruncate(file_.get(), static_cast<off_t>(size)) != 0) ::unlink(path_.c_str());
  if (size == 0) file_.reset();
  errno = earlier_error;
}

}  // namespace mesh
