// Moves bytes from two pipes into frames.
#include "rank_output.hpp"

#include <fcntl.h>
#include <sys/ioctl.h>

#include <algorithm>

namespace mesh::worker {

bool RankOutput::open() {
  for (Pipe& one : pipes_) {
    std::array<int, 2> ends{};
    if (::pipe2(ends.data(), O_CLOEXEC) != 0) return false;
    one.read_end.reset(ends[0]);
    one.write_end.reset(ends[1]);
    ::fcntl(ends[0], F_SETFL, O_NONBLOCK);
  }
  return true;
}

pollfd RankOutput::awaited(msg::Stream stream) const {
  return {.fd = sent_bytes_ < limit_bytes_ ? pipe(stream).read_end.get() : -1, .events = POLLIN};
}

std::size_t RankOutput::pump(msg::Stream stream) {
  std::array<std::uint8_t, max_rank_piece_bytes> block;
  const ssize_t got = ::read(pipe(stream).read_end.get(), block.data(), block.size());
  if (got <= 0) return 0;
  const auto size = static_cast<std::size_t>(got);
  sent_bytes_ += size;
  channel_.send(msg::RankPrinted{.stream = stream, .bytes = to_bytes({block.data(), size})});
  return size;
}

void RankOutput::drain() {
  for (const msg::Stream stream : {msg::Stream::out, msg::Stream::err}) {
    int waiting = 0;
    ::ioctl(pipe(stream).read_end.get(), FIONREAD, &waiting);
    const std::uint64_t end = sent_bytes_ + static_cast<std::uint64_t>(waiting);
    while (sent_bytes_ < end && pump(stream) > 0) {
    }
  }
}

bool RankOutput::hear(const Payload& payload) {
  const auto room = payload.as<msg::RankPrintRoom>();
  if (room) limit_bytes_ = std::max(limit_bytes_, room->limit);
  return room.has_value();
}

}  // namespace mesh::worker
