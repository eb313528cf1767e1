// Writes and reads frames, whatever signals interrupt it.
#include "rank_program/wire.hpp"

#include <sys/socket.h>

#include <array>
#include <cerrno>

namespace mesh::worker {

void RankWire::queue(Payload payload) {
  append_frame(outbox_, {.payload = std::move(payload)});
}

bool RankWire::flush(bool wait) {
  std::size_t done = 0;
  while (done < outbox_.size()) {
    const ssize_t sent = ::send(socket_.get(), &outbox_[done], outbox_.size() - done,
                                MSG_NOSIGNAL | (wait ? 0 : MSG_DONTWAIT));
    if (sent < 0 && errno == EAGAIN && !wait) break;
    if (sent < 0 && errno != EINTR) {
      outbox_.clear();
      return false;
    }
    if (sent > 0) done += static_cast<std::size_t>(sent);
  }
  outbox_.erase(outbox_.begin(), outbox_.begin() + static_cast<std::ptrdiff_t>(done));
  return true;
}

bool RankWire::read(bool wait) {
  std::array<std::uint8_t, 65536> block;
  ssize_t got = 0;
  do {
    got = ::recv(socket_.get(), block.data(), block.size(), wait ? 0 : MSG_DONTWAIT);
  } while (got < 0 && errno == EINTR);
  if (got > 0) frames_.feed({block.data(), static_cast<std::size_t>(got)});
  if (got == 0 || (got < 0 && errno != EAGAIN)) closed_ = true;
  return got > 0;
}

std::optional<Payload> RankWire::next() {
  auto frame = frames_.next();
  if (!frame) closed_ = damaged_ = true;
  if (!frame || !*frame) return std::nullopt;
  return std::move((*frame)->payload);
}

}  // namespace mesh::worker
