// Frames to and from a deputy, which its user may stop or kill at any time.
#include "exec/deputy.hpp"

#include <poll.h>
#include <sys/socket.h>

#include <array>
#include <cerrno>

namespace mesh {

Result<Deputy> Deputy::start(const WorkerSettings& settings, const std::string& user,
                             msg::DeputyStart start) {
  msg::JobSpec spec;
  spec.user = user;
  WorkerProcess::Launch launched = WorkerProcess::launch(settings, spec);
  if (const auto* refused = std::get_if<msg::WorkerRefused>(&launched)) {
    return unavailable("{}", refused->why);
  }
  Deputy deputy;
  deputy.user_ = user;
  deputy.process_ = std::move(std::get<0>(launched));
  deputy.socket_ = deputy.process_->take_socket();
  start.spool = settings.users.folder_of(user).spool();
  deputy.ask({.payload = start});
  return deputy;
}

void Deputy::ask(const Envelope& request) {
  append_frame(outbox_, request);
}

bool Deputy::exchange(Duration patience) {
  const short events = outbox_.empty() ? POLLIN : POLLIN | POLLOUT;
  pollfd socket{socket_.get(), events, 0};
  if (::poll(&socket, 1, static_cast<int>(to_ms(patience))) <= 0) return true;
  if ((socket.revents & POLLOUT) != 0) {
    const ssize_t sent =
        ::send(socket_.get(), outbox_.data(), outbox_.size(), MSG_DONTWAIT | MSG_NOSIGNAL);
    if (sent > 0) outbox_.erase(outbox_.begin(), outbox_.begin() + sent);
  }
  // More than the socket holds.
  constexpr int most_blocks = 16;
  std::array<std::uint8_t, 65536> block;
  for (int blocks = 0; blocks < most_blocks; ++blocks) {
    const ssize_t got = ::recv(socket_.get(), block.data(), block.size(), MSG_DONTWAIT);
    if (got <= 0) return blocks > 0 || (got < 0 && (errno == EAGAIN || errno == EINTR));
    frames_.feed({block.data(), static_cast<std::size_t>(got)});
  }
  return true;
}

Result<std::optional<Payload>> Deputy::hear(Duration patience) {
  const Instant deadline = std::chrono::steady_clock::now() + patience;
  for (bool first = true;; first = false) {
    auto frame = frames_.next();
    if (!frame) break;
    if (*frame) {
      const auto refused = (*frame)->payload.as<msg::WorkerRefused>();
      if (refused) return unavailable("{}", refused->why.substr(0, max_why_bytes));
      return std::optional<Payload>{std::move((*frame)->payload)};
    }
    const Duration left = deadline - std::chrono::steady_clock::now();
    if (!first && left < 1ms) return std::optional<Payload>{};
    if (!exchange(std::max(left, Duration{}))) break;
  }
  return unavailable("the process that used the files of {} was ended", user_);
}

}  // namespace mesh
