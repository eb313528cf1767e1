// `forward`: a local port whose connections go to a service, wherever it is.
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/socket.h>

#include <cerrno>
#include <charconv>
#include <future>
#include <list>
#include <mutex>

#include "client/ownership.hpp"
#include "client/relay.hpp"
#include "commands/services.hpp"
#include "net/endpoint.hpp"

namespace mesh::cli {
namespace {

struct ForwardSettings {
  /// Each has a thread and two descriptors, which fits the usual limit of 1,024 of those. Further
  /// connections wait in the listener's queue.
  static constexpr std::size_t connections = 256;
  /// Outlasts a move that stalls and is put back.
  static constexpr Duration patience = 1min;
  static constexpr Duration dial = 2s;
  static constexpr Duration crowded_pause = 10ms;
};

/// The relay adds no delay of its own, and notices a host that has gone without a word.
void tune(int socket) {
  const int on = 1;
  ::setsockopt(socket, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
  ::setsockopt(socket, SOL_SOCKET, SO_KEEPALIVE, &on, sizeof on);
}

Result<> check_forwardable(const msg::ServiceView& service) {
  if (service.state == msg::ServiceState::stopped) {
    return bad_input("{} is undeployed; deploy it again", service.name);
  }
  if (service.port != 0) return {};
  return bad_input("{} has no port; deploy it with --port", service.name);
}

class Forwarder {
 public:
  Forwarder(const Invocation& call, Endpoint own, Duration patience)
      : call_(call), own_(std::move(own)), patience_(patience) {}

  /// Runs on the connection's own thread.
  void serve(const Descriptor& near) {
    const auto far = reach();
    if (!far) {
      const std::lock_guard lock(mutex_);
      call_.console.note("closed a connection: " + far.error().message);
      return;
    }
    tune(near.get());
    tune(far->get());
    relay(near.get(), far->get());
  }

 private:
  Result<Descriptor> reach() {
    const Instant deadline = now() + patience_;
    for (Backoff backoff;; backoff.pause()) {
      const auto address = locate();
      if (!address && is_refusal(address.error())) return address.error();
      DialOutcome dialled = address ? dial_and_wait(*address, ForwardSettings::dial)
                                    : DialOutcome{.why = address.error().message};
      if (dialled.socket) return std::move(dialled.socket);
      if (now() < deadline) continue;
      return unavailable("{}{}", address ? *address + ": " : "", dialled.why);
    }
  }

  /// Fails as unavailable while waiting may help.
  Result<std::string> locate() {
    const std::lock_guard lock(mutex_);
    const auto service = view_service(call_.client, {.name = call_.arguments.operands.front()});
    if (!service) return service.error();
    if (const auto usable = check_forwardable(*service); !usable) return usable.error();
    // With no leader nothing knows more than where the service last ran.
    const bool runs = service->state == msg::ServiceState::running || call_.client.stale();
    const auto fleet = read_fleet(call_.client);
    if (!fleet) return fleet.error();
    const auto address = address_of(*service, *fleet);
    if (!runs || !address) return unavailable("{}", standing_of(*service));
    if (service->port == own_.port && is_loopback_address(*address)) {
      return failure("{} is the service's address and this forward's too; forward another port",
                     *address);
    }
    return *address;
  }

  /// Guards the client and the console.
  std::mutex mutex_;
  const Invocation& call_;
  Endpoint own_;
  Duration patience_;
};

[[noreturn]] void accept_all(int listener, Forwarder& forwarder) {
  std::list<std::future<void>> connections;
  while (true) {
    pollfd arrival{.fd = listener, .events = POLLIN};
    ::poll(&arrival, 1, -1);
    connections.remove_if(
        [](const auto& one) { return one.wait_for(0s) == std::future_status::ready; });
    Descriptor socket;
    if (connections.size() < ForwardSettings::connections) {
      socket.reset(::accept4(listener, nullptr, nullptr, SOCK_CLOEXEC));
    }
    if (!socket) {
      nap(ForwardSettings::crowded_pause);
      continue;
    }
    // The thread takes the socket over, so that it closes then and not when the future goes.
    auto serve = [&forwarder, near = std::move(socket)]() mutable {
      forwarder.serve(Descriptor{near.release()});
    };
    try {
      connections.push_back(std::async(std::launch::async, std::move(serve)));
    } catch (const std::system_error&) {
      // With no thread to be had, this connection is closed and the others go on.
      nap(ForwardSettings::crowded_pause);
    }
  }
}

Result<std::uint16_t> parse_port(std::string_view text) {
  std::uint16_t port = 0;
  const auto parsed = std::from_chars(text.begin(), text.end(), port);
  if (parsed.ec == std::errc{} && parsed.ptr == text.end()) return port;
  return bad_input("'{}' is not a port; give a number up to 65535, or 0 for any free one", text);
}

Result<Exit> forward(const Invocation& call) {
  const Words& words = call.arguments.operands;
  if (words.size() != 2) {
    return bad_input("write it as `mesh forward NAME PORT`; see `mesh forward --help`");
  }
  const auto port = parse_port(words[1]);
  if (!port) return port.error();
  const auto patience_ms = call.arguments.milliseconds("wait", to_ms(ForwardSettings::patience));
  if (!patience_ms) return patience_ms.error();
  const auto service = view_service(call.client, {.name = words[0]});
  if (!service) return service.error();
  if (const auto own = check_own(call.client, "service " + service->name, service->user); !own)
    return own.error();
  if (const auto usable = check_forwardable(*service); !usable) return usable.error();
  const auto listener = listen_at({"127.0.0.1", *port});
  if (!listener) return failure("{}; choose another port, or 0 for any", listener.error().message);
  const Endpoint own = local_endpoint(listener->get());
  if (call.wants_json()) {
    call.show(Record{{"address", own.text()}, {"port", std::uint64_t{own.port}}});
  } else {
    call.console.print(fmt::format("{}\n", own.port));
  }
  call.console.note(fmt::format("forwarding {} to {} until Ctrl-C", own.text(), service->name));
  Forwarder forwarder(call, own, from_ms(*patience_ms));
  accept_all(listener->get(), forwarder);
}

}  // namespace

Command forward_command() {
  return {{.name = "forward",
           .summary = "Listen on a local port, and pass connections to a service wherever it is",
           .operands = Operands::many,
           .operand_name = "NAME PORT",
           .options = {{"wait", "D", "How long a new connection waits for it (default 1m)"},
                       json_option},
           .examples = {"mesh forward cache 7000", "mesh forward cache 0"}},
          forward};
}

}  // namespace mesh::cli
