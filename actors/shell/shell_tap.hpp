// The shell's place beside every step: it answers probes, and keeps the mail of tailed actors.
#pragma once

#include <atomic>
#include <deque>
#include <map>
#include <mutex>
#include <optional>
#include <vector>

#include "base/tap.hpp"
#include "shell/settings.hpp"

namespace mesh {

/// One actor of this member; or with no key, all of a role, those yet to start included.
struct TailSubject {
  Role role = Role::none;
  std::optional<std::uint64_t> key;

  bool covers(const Address& actor) const {
    return actor.role == role && (!key || actor.key == key);
  }
};

/// It goes before any other tap, so that a probe is in no trace. While nothing is tailed, a step
/// costs one comparison and one atomic load.
class ShellTap final : public Tap {
 public:
  struct Kept {
    std::uint64_t wall_ms = 0;
    Envelope mail;
  };
  struct Page {
    std::vector<Kept> messages;
    std::uint64_t dropped = 0;
    /// How many are kept beyond these.
    std::size_t rest = 0;
    bool ended = false;
  };

  explicit ShellTap(const ShellSettings& settings = {}) : settings_(settings) {}

  bool before(Actor& actor, const Envelope& mail, Context& context) override;
  void after(Actor& actor, const Envelope& mail, Context& context) override;
  void ended(const Actor& actor, const Address& address) override;

  /// The session's messages are numbered from `seen`.
  void open(std::uint64_t session, const TailSubject& subject, std::uint64_t seen);
  /// Of an open session: releases the first `seen` messages, and copies the next.
  Page read(std::uint64_t session, std::uint64_t seen);
  void close(std::uint64_t session);

 private:
  struct Tail {
    TailSubject subject;
    std::uint64_t released = 0;
    std::deque<Kept> kept;
    std::size_t bytes = 0;
    std::uint64_t dropped = 0;
    bool ended = false;
  };

  void keep(Tail& tail, Envelope mail, const Context& context) const;

  ShellSettings settings_;
  std::atomic<bool> tailing_ = false;
  std::mutex mutex_;
  std::map<std::uint64_t, Tail> tails_;
};

}  // namespace mesh
