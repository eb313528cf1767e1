// Writes frames whole, and wakes every thread when one of them stops the stream.
#include "stream/session.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/eventfd.h>

#include <array>
#include <cerrno>

#include "show/interrupt.hpp"

namespace mesh::cli {
namespace {

/// A signal wakes only one thread, and the others see it within this.
constexpr Duration interrupt_look = 200ms;

}  // namespace

StreamSession::StreamSession(int out, Descriptor bell)
    : out_(out), out_flags_(::fcntl(out, F_GETFL)), bell_(std::move(bell)) {
  ::fcntl(out_, F_SETFL, out_flags_ | O_NONBLOCK);
}

StreamSession::~StreamSession() {
  ::fcntl(out_, F_SETFL, out_flags_);
}

void StreamSession::send(StreamFrame type, std::string_view body, std::string_view more) {
  std::string start(1, static_cast<char>(type));
  append_stream_word(start, body.size() + more.size());
  start += body;
  const std::lock_guard lock(writing_);
  if (said_all_) return;
  said_all_ = type == StreamFrame::ended;
  write(start);
  write(more);
}

void StreamSession::write(std::string_view bytes) {
  while (!bytes.empty() && !stopped()) {
    const ssize_t written = ::write(out_, bytes.data(), bytes.size());
    if (written >= 0) {
      bytes.remove_prefix(static_cast<std::size_t>(written));
    } else if (errno == EAGAIN || errno == EINTR) {
      await(out_, POLLOUT);
    } else if (errno == EPIPE || errno == ECONNRESET) {
      lose_reader();
    } else {
      stop({.error = system_failure("cannot write to stdout")});
    }
  }
}

void StreamSession::lose_reader() {
  stop({.abandoned = "its client has gone"});
}

void StreamSession::stop(Ending ending) {
  const std::lock_guard lock(mutex_);
  if (stopped_.exchange(true)) return;
  ending_ = std::move(ending);
  ::eventfd_write(bell_.get(), 1);
}

StreamSession::Ending StreamSession::ending() {
  const std::lock_guard lock(mutex_);
  return ending_;
}

bool StreamSession::await(int descriptor, short events) {
  std::array<pollfd, 2> news{{{descriptor, events, 0}, {bell_.get(), POLLIN, 0}}};
  while (::poll(news.data(), news.size(), static_cast<int>(to_ms(interrupt_look))) <= 0) {
    if (interrupted()) stop({.abandoned = "interrupted"});
  }
  return !stopped();
}

void StreamSession::rest(Duration time) {
  std::array<pollfd, 2> news{{{out_, 0, 0}, {bell_.get(), POLLIN, 0}}};
  ::poll(news.data(), news.size(), static_cast<int>(to_ms(time)));
  if (interrupted()) stop({.abandoned = "interrupted"});
  if (news.front().revents == 0) return;
  // A client may leave as soon as it has read the 'z'.
  if (!said_all_) lose_reader();
}

void StreamSession::begin_add() {
  const std::lock_guard lock(mutex_);
  ++adds_begun_;
}

void StreamSession::end_add() {
  const std::lock_guard lock(mutex_);
  ++adds_ended_;
  add_ended_.notify_all();
}

void StreamSession::outwait_add() {
  std::unique_lock lock(mutex_);
  add_ended_.wait(lock, [this, begun = adds_begun_] { return adds_ended_ >= begun; });
}

}  // namespace mesh::cli
