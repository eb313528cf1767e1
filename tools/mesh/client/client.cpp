// Connects, starts the automatic member, and carries requests through a member's restart or,
// from a client's folder, over to another member.
#include "client/client.hpp"

#include <poll.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <cerrno>

#include "base/formats.hpp"
#include "base/system_random.hpp"
#include "base/units.hpp"
#include "client/on_behalf.hpp"
#include "schema/api.hpp"
#include "show/interrupt.hpp"
#include "show/text.hpp"

namespace mesh::cli {
namespace {

constexpr Duration retry_pause = 10ms;
/// Each try from a client's folder starts a process and calls every member.
constexpr Duration remote_retry_pause = 200ms;
/// A restart that takes less passes without a word.
constexpr Duration silent_absence = 1s;
/// A start can lose a race for the folder against a member that is just leaving it.
constexpr int start_tries = 3;

bool is_local_fleet(const StateFolder& folder) {
  return exists(folder.root + "/local");
}

}  // namespace

Client::Client(Place place, Console& console, const ClientSettings& settings)
    : place_(std::move(place)), console_(console), settings_(settings) {}

Result<Payload> Client::exchange(const Payload& request, const Asking& asking) {
  const Payload sent = OnBehalf::wrap(request);
  const Payload ask = msg::Ask{.request = random_number(),
                               .member = asking.member,
                               .kind = sent.kind(),
                               .body = sent.copy()};
  const Instant deadline = now() + settings_.absence;
  while (true) {
    auto reply = deliver(ask, asking);
    if (!reply) return reply;
    auto answer = reply->as<msg::Answer>();
    if (!answer) return unreadable();
    answered_ = true;
    stale_ = answer->stale;
    if (stale_ && !std::exchange(told_stale_, true)) {
      console_.note("no leader answers, so what this member reports may be stale");
    }
    Payload body{answer->kind, std::move(answer->body)};
    auto refusal = body.as<msg::Failure>();
    if (!refusal) return body;
    // A client with more patience than its member asks again, and the request's id stays the same.
    if (refusal->fault == Fault::unavailable && settings_.absence > settings_.answer &&
        now() < deadline) {
      nap(10 * retry_pause);
      continue;
    }
    if (!stale_ || !asking.outwait_stale_refusal) return std::move(*refusal);
    if (now() >= deadline) {
      return unavailable("there is no leader, and this member says: {}", refusal->message);
    }
    nap(10 * retry_pause);
  }
}

Result<Payload> Client::deliver(const Payload& ask, const Asking& asking) {
  // A member that left between two requests has seen nothing of this one.
  if (asking.at_most_once && socket_ && has_hung_up()) disconnect();
  std::optional<Instant> deadline;
  while (true) {
    if (!socket_) {
      if (!deadline) deadline = now() + settings_.absence;
      if (const auto made = connect(*deadline); !made) return made.error();
    }
    auto reply = round_trip(ask, asking.patience.value_or(settings_.answer));
    if (!reply) return reply.error();
    if (std::optional<Payload>& payload = *reply; payload) return std::move(*payload);
    disconnect();
    if (asking.at_most_once) {
      return unavailable(
          "the connection to {} broke, so the outcome is unknown: the request may or "
          "may not have been applied; check before you send it again",
          title());
    }
    if (deadline && now() >= *deadline) return absent();
    nap(retry_pause);
  }
}

Result<> Client::connect(Instant deadline) {
  if (place_.remote) return connect_remotely(deadline);
  const Instant began = now();
  while (!gives_up()) {
    auto socket = connect_to_member(place_.folder);
    if (socket) {
      if (auto trusted = check_server(place_.folder, *socket); !trusted) return trusted;
      socket_ = std::move(*socket);
      return {};
    }
    if (socket.error().fault != Fault::unavailable) {
      return unavailable("{}; run mesh as the member's user, or name another folder with --dir",
                         socket.error().message);
    }
    const int starts_before = starts_;
    if (auto started = autostart(); !started) return started;
    if (starts_ > starts_before) continue;
    if (now() >= deadline) return absent();
    if (now() - began >= silent_absence && !std::exchange(told_waiting_, true)) {
      // Nothing but `mesh up` starts those members, and one that was starting would hold its
      // folder.
      if (!answered_ && is_local_fleet(place_.folder) && !is_held(place_.folder)) return absent();
      console_.note("waiting for the member in " + place_.folder.root);
    }
    nap(retry_pause);
  }
  return failure("interrupted");
}

Result<> Client::connect_remotely(Instant deadline) {
  for (const Instant began = now();; nap(remote_retry_pause)) {
    auto opened = Tunnel::open(place_, [this] { return gives_up(); });
    if (opened) {
      tunnel_ = std::move(opened->tunnel);
      socket_ = std::move(opened->socket);
      return {};
    }
    if (opened.error().fault != Fault::unavailable || now() >= deadline) return opened.error();
    if (now() - began >= silent_absence && !std::exchange(told_waiting_, true)) {
      console_.note("waiting for a member of the fleet");
    }
  }
}

Result<> Client::autostart() {
  // A member that has answered and then gone was stopped on purpose, or is being restarted.
  if (!place_.autostart || answered_ || starts_ == start_tries) return {};
  // The lock is not tested before the first start: the test could make another's start fail.
  if (has_peers(place_.folder) || (starts_ > 0 && is_held(place_.folder))) return {};
  ++starts_;
  auto started = start_member(place_, {"--automatic"});
  if (started) {
    console_.note(
        fmt::format("started a member in {}; it exits after ten idle minutes", place_.folder.root));
  }
  return starts_ == start_tries && !is_held(place_.folder) ? started : Result<>{};
}

Result<std::optional<Payload>> Client::round_trip(const Payload& ask, Duration patience) {
  Bytes frame;
  append_frame(frame, {.from = local(Role::client, socket_protocol),
                       .to = local(Role::desk),
                       .tag = ++tag_,
                       .payload = ask});
  if (frame.size() > max_frame_bytes) {
    return bad_input("the request is over the limit of {}", format_size(max_frame_bytes));
  }
  ByteView unsent = frame;
  const Instant deadline = now() + patience;
  while (!gives_up() && now() < deadline) {
    if (!unsent.empty()) {
      const ssize_t sent =
          ::send(socket_.get(), unsent.data(), unsent.size(), MSG_DONTWAIT | MSG_NOSIGNAL);
      if (sent > 0) unsent = unsent.subspan(static_cast<std::size_t>(sent));
    }
    pollfd news{.fd = socket_.get(), .events = POLLIN};
    if (!unsent.empty()) news.events = POLLIN | POLLOUT;
    // An interrupt that comes just before the call is seen within a second.
    const Duration wait = std::min<Duration>(deadline - now() + 1ms, 1s);
    if (::poll(&news, 1, static_cast<int>(to_ms(wait))) <= 0 || news.revents == POLLOUT) continue;
    if (!receive()) return std::optional<Payload>{};
    auto answer = take_answer();
    if (!answer) disconnect();
    if (!answer || *answer) return answer;
  }
  if (!unsent.empty()) disconnect();
  if (gives_up()) return failure("interrupted");
  return unavailable("{} did not answer within {}; check that it is not stopped", title(),
                     format_duration(patience));
}

bool Client::receive() {
  // Left unset, since clearing it would cost a small answer more than reading it.
  std::array<std::uint8_t, std::size_t{256} << 10U> block;  // NOLINT(*-member-init)
  const ssize_t got = ::recv(socket_.get(), block.data(), block.size(), MSG_DONTWAIT);
  if (got > 0) frames_.feed({block.data(), static_cast<std::size_t>(got)});
  return got > 0 || (got < 0 && (errno == EAGAIN || errno == EINTR));
}

bool Client::has_hung_up() const {
  pollfd state{.fd = socket_.get(), .events = POLLRDHUP};
  return ::poll(&state, 1, 0) > 0;
}

Result<std::optional<Payload>> Client::take_answer() {
  while (true) {
    auto frame = frames_.next();
    if (!frame) return unreadable();
    std::optional<Envelope>& envelope = *frame;
    if (!envelope) return std::optional<Payload>{};
    // A bare failure refuses the whole connection.
    if (auto refusal = envelope->payload.as<msg::Failure>()) return std::move(*refusal);
    // Other tags belong to requests that were given up.
    if (envelope->tag == tag_) return std::optional{std::move(envelope->payload)};
  }
}

void Client::disconnect() {
  socket_.reset();
  tunnel_.reset();
  frames_ = FrameReader{};
  ++breaks_;
}

bool Client::gives_up() const {
  return interruptible_ && interrupted();
}

std::string Client::title() const {
  return place_.remote ? "the fleet's member" : "the member in " + place_.folder.root;
}

Error Client::absent() const {
  if (place_.remote) {
    return unavailable("connections to the fleet keep breaking; check this host's network");
  }
  const StateFolder& folder = place_.folder;
  std::string next_step = "start it with `mesh-node --dir " + shell_word(folder.root) + "`";
  if (place_.service) {
    next_step =
        "start it with `systemctl start mesh-node`, or set MESH_DIR to a folder for a member of "
        "your own";
  } else if (place_.foreign) {
    next_step = "the folder is another user's, so ask its owner to " + next_step;
  } else if (is_held(folder)) {
    next_step = "a process holds the folder, so see that member's log";
  } else if (is_local_fleet(folder)) {
    next_step = "start the local fleet with `mesh up`";
  } else if (has_peers(folder)) {
    next_step = "it belongs to a fleet of several, so " + next_step;
  }
  return unavailable("no member answers in {}; {}", folder.root, next_step);
}

Error Client::unreadable() const {
  return failure("cannot read the answer of {}; use the mesh that came with it", title());
}

}  // namespace mesh::cli
