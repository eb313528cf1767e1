// One connection to a member, over which a request is asked until it is answered.
#pragma once

#include <cstdint>
#include <optional>

#include "base/frame.hpp"
#include "client/local_member.hpp"
#include "client/tunnel.hpp"
#include "show/console.hpp"

namespace mesh::cli {

struct ClientSettings {
  /// How long a member may be absent, as it is during a restart.
  Duration absence = 10s;
  /// A member waits 10 s for a leader before it says that there is none, and a poll adds 1 s.
  Duration answer = 12s;
};

struct Asking {
  /// Whose executor answers.
  MemberId member = MemberId::none;
  /// In place of the settings' `answer`.
  std::optional<Duration> patience;
  /// The subject is known to exist, so a refusal with no leader comes from a replica that lags.
  bool outwait_stale_refusal = false;
  /// A repeat would take effect again, so a connection that breaks ends the request.
  bool at_most_once = false;
};

class Client {
 public:
  Client(Place place, Console& console, const ClientSettings& settings = {});

  template <Message Answer>
  Result<Answer> ask(const Payload& request, const Asking& asking = {}) {
    const auto payload = exchange(request, asking);
    if (!payload) return payload.error();
    if (auto answer = payload->template as<Answer>()) return std::move(*answer);
    return unreadable();
  }

  /// Whether the last answer was read with no leader.
  bool stale() const { return stale_; }
  bool connected() const { return static_cast<bool>(socket_); }
  /// How many connections have broken.
  std::uint64_t breaks() const { return breaks_; }
  const Place& place() const { return place_; }

  /// Leaves out the note on stale answers.
  void expect_stale() { told_stale_ = true; }
  /// Whether a caught interrupt makes `ask` fail at once.
  void set_interruptible(bool interruptible) { interruptible_ = interruptible; }

 private:
  Result<Payload> exchange(const Payload& request, const Asking& asking);
  Result<Payload> deliver(const Payload& ask, const Asking& asking);
  Result<> connect(Instant deadline);
  Result<> connect_remotely(Instant deadline);
  Result<> autostart();
  /// Nothing when the connection breaks.
  Result<std::optional<Payload>> round_trip(const Payload& ask, Duration patience);
  Result<std::optional<Payload>> take_answer();
  bool receive();
  bool has_hung_up() const;
  void disconnect();
  bool gives_up() const;
  std::string title() const;
  Error absent() const;
  Error unreadable() const;

  Place place_;
  Console& console_;
  ClientSettings settings_;
  /// Behind the socket, for a member on another host.
  std::unique_ptr<Tunnel> tunnel_;
  Descriptor socket_;
  FrameReader frames_;
  std::uint64_t tag_ = 0;
  std::uint64_t breaks_ = 0;
  int starts_ = 0;
  bool answered_ = false;
  bool stale_ = false;
  bool told_stale_ = false;
  bool told_waiting_ = false;
  bool interruptible_ = false;
};

}  // namespace mesh::cli
