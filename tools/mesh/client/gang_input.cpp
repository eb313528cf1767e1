// Reads only when all that was read before has been taken.
#include "client/gang_input.hpp"

#include <algorithm>
#include <cerrno>

#include "base/units.hpp"
#include "gangs/stream_settings.hpp"
#include "schema/gang_streams.hpp"

namespace mesh::cli {
namespace {

/// After a failure, and between looks at a terminal that another job has.
constexpr Duration pause = 200ms;

/// A read would then stop this process, or fail.
bool is_in_background() {
  const pid_t foreground = ::tcgetpgrp(STDIN_FILENO);
  return foreground > 0 && foreground != ::getpgrp();
}

class InputCarrier {
 public:
  InputCarrier(Client& client, Console& console, const msg::FeedGang& feed, Hearing& launches)
      : client_(client), console_(console), feed_(feed), launches_(launches) {}

  void run() {
    while (!launches_.ended()) {
      const bool has_news = feed_.offset < end() || ended_ || starved_;
      if (!open_) {
        hear(forever);
      } else if (has_news) {
        if (!offer()) return;
      } else if (is_in_background()) {
        hear(pause);
      } else if (!hear(forever, STDIN_FILENO) && launches_.other_is_ready()) {
        read();
      }
    }
  }

 private:
  std::uint64_t end() const { return first_ + kept_.size(); }

  bool hear(Duration wait, int other = -1) {
    const auto launch = launches_.next(wait, other);
    if (!launch) return launches_.ended();
    feed_.launch = *launch;
    feed_.offset = 0;
    open_ = true;
    if (first_ == 0 || std::exchange(starved_, true)) return true;
    console_.warn(fmt::format(
        "rank 0 had read over {} of input, which is not kept, so it now reads none; give it a file",
        format_size(stream_settings.kept_input_bytes)));
    return true;
  }

  void read() {
    const ssize_t got = ::read(STDIN_FILENO, block_.data(), block_.size());
    if (got < 0 && (errno == EAGAIN || errno == EINTR || is_in_background())) return;
    ended_ = got <= 0;
    if (ended_) return;
    const ByteView bytes = ByteView{block_}.first(static_cast<std::size_t>(got));
    if (end() + bytes.size() > stream_settings.kept_input_bytes) {
      first_ = end();
      kept_.clear();
    }
    kept_.insert(kept_.end(), bytes.begin(), bytes.end());
  }

  /// False if asking again is in vain.
  bool offer() {
    const ByteView rest = starved_ ? ByteView{} : ByteView{kept_}.subspan(feed_.offset - first_);
    feed_.bytes = to_bytes(rest.first(std::min(rest.size(), stream_settings.input_bytes)));
    feed_.ends = starved_ || (ended_ && feed_.bytes.size() == rest.size());
    const auto fed = client_.ask<msg::GangFed>(feed_);
    if (!fed && fed.error().fault != Fault::unavailable) return false;
    if (fed) {
      feed_.offset = std::clamp(fed->taken, feed_.offset, feed_.offset + feed_.bytes.size());
      open_ = !fed->closed;
    }
    hear(fed ? 0ms : pause);
    return true;
  }

  Client& client_;
  Console& console_;
  msg::FeedGang feed_;
  Hearing& launches_;
  /// The present launch takes input.
  bool open_ = false;
  /// The input from the offset `first_`, which is 0 until there is too much of it.
  Bytes kept_;
  std::uint64_t first_ = 0;
  bool ended_ = false;
  /// The beginning is gone, and a launch has wanted it.
  bool starved_ = false;
  Bytes block_ = Bytes(stream_settings.input_bytes);
};

}  // namespace

void carry_input(Client& client, Console& console, JobId job, std::uint64_t follower,
                 Hearing& launches) {
  InputCarrier(client, console, {.job = job, .follower = follower}, launches).run();
}

}  // namespace mesh::cli
