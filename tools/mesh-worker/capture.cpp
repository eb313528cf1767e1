// Moves bytes from a pipe to memory or to the spool.
#include "capture.hpp"

#include <fcntl.h>
#include <sys/ioctl.h>

#include <array>
#include <cerrno>

#include "base/files.hpp"
#include "exec/worker_memory.hpp"

namespace mesh::worker {

Capture::Capture(msg::Stream stream, std::string spool_path, std::uint64_t limit_bytes)
    : output_{.stream = stream}, spool_path_(std::move(spool_path)), limit_bytes_(limit_bytes) {}

Capture::~Capture() {
  if (spool_) ::unlink(spool_path_.c_str());
}

bool Capture::open() {
  std::array<int, 2> ends{};
  if (::pipe2(ends.data(), O_CLOEXEC) != 0) return false;
  read_end_.reset(ends[0]);
  write_end_.reset(ends[1]);
  return true;
}

bool Capture::pump() {
  // The size of a pipe's buffer.
  std::array<std::uint8_t, 65536> block;
  const ssize_t got = ::read(read_end_.get(), block.data(), block.size());
  if (got <= 0) return false;
  pumped_ += static_cast<std::size_t>(got);
  if (spool_error_ == 0) keep({block.data(), static_cast<std::size_t>(got)});
  return true;
}

void Capture::drain() {
  int waiting = 0;
  ::ioctl(read_end_.get(), FIONREAD, &waiting);
  const std::uint64_t end = pumped_ + static_cast<std::uint64_t>(waiting);
  while (pumped_ < end) {
    if (!pump()) return;
  }
}

void Capture::keep(ByteView bytes) {
  if (bytes.size() > limit_bytes_ - output_.size) {
    output_.cut = true;
    bytes = bytes.first(limit_bytes_ - output_.size);
  }
  output_.size += bytes.size();
  const ByteView head =
      bytes.first(std::min(bytes.size(), max_inline_output_bytes - output_.bytes.size()));
  output_.bytes.insert(output_.bytes.end(), head.begin(), head.end());
  if (output_.size <= max_inline_output_bytes || spool(bytes.subspan(head.size()))) return;
  spool_error_ = errno;
  ::unlink(spool_path_.c_str());
  spool_.reset();
  output_.size = output_.bytes.size();
  output_.cut = true;
}

bool Capture::spool(ByteView bytes) {
  if (!spool_) {
    spool_.reset(::open(spool_path_.c_str(), O_RDWR | O_CREAT | O_TRUNC | O_CLOEXEC, 0600));
    if (!spool_ || !write_all(spool_.get(), output_.bytes)) return false;
  }
  return static_cast<bool>(write_all(spool_.get(), bytes));
}

Bytes Capture::peek(std::uint64_t offset) const {
  if (offset >= output_.size) return {};
  if (!spool_) return to_bytes(ByteView{output_.bytes}.subspan(offset));
  auto bytes = read_at(spool_.get(), offset, max_peek_bytes);
  return bytes ? std::move(*bytes) : Bytes{};
}

std::optional<msg::Output> Capture::finish() {
  if (pumped_ == 0) return std::nullopt;
  if (spool_) {
    output_.path = spool_path_;
    output_.bytes.clear();
  }
  spool_.reset();
  return std::move(output_);
}

}  // namespace mesh::worker
