// The ports that a member listens on, the address that it gives out, and the way to its peers.
#include <poll.h>

#include <future>

#include "base/files.hpp"
#include "client/fleet.hpp"
#include "host_checks.hpp"
#include "port.hpp"
#include "schema/web.hpp"
#include "settings.hpp"
#include "show/text.hpp"

namespace mesh::selftest {
namespace {

constexpr std::size_t web_file_bytes = std::size_t{64} << 10U;

/// Whether the running member has the port of this address, so that nobody else can take it.
bool is_members_port(const Subject& subject, const std::optional<std::string>& given) {
  if (subject.member() == nullptr) return false;
  if (!given) return true;
  const std::string& remembered = subject.flags.listen;
  const auto own = parse_endpoint(remembered.empty() ? subject.member()->address : remembered);
  return own && own->port == parse_endpoint(*given)->port;
}

/// Listens as mesh-node would, whatever is advertised.
Result<MemberPort> take_trial_port(const Subject& subject) {
  msg::MemberFlags flags = subject.flags;
  flags.advertise = "unused:0";
  return take_port(subject.given, flags);
}

std::string port_fix(const Error& error, std::string_view flag) {
  const auto tells_of = [&](int number) {
    return error.message.find(errno_text(number)) != std::string::npos;
  };
  return fmt::format("{} with {}",
                     tells_of(EADDRINUSE) ? "see who has it with `ss -ltnp`, or choose another port"
                     : tells_of(EACCES)   ? "choose a port above 1023"
                                          : "choose 0.0.0.0 or an address that `ip address` lists",
                     flag);
}

/// `listener` is this process's own, or -1 if the running member has the port.
Verdict judge_advertised(const std::string& address, int listener) {
  if (is_loopback_address(address)) {
    return warned(address + " is a loopback address, so no other host can reach this member",
                  "for a fleet of several hosts, give --listen 0.0.0.0:7421");
  }
  const std::string fix = "give --advertise an address that `ip address` lists, or 'auto'";
  const DialOutcome dial = dial_and_wait(address, host_bounds.dial);
  if (!dial.socket && dial.why.starts_with("cannot resolve")) {
    return failed(dial.why, "add the name to DNS, or " + fix);
  }
  if (dial.socket && Endpoint{peer_host(dial.socket.get())}.loopback()) {
    return warned(address + " resolves to loopback here, and is of use only if not so elsewhere",
                  "take the name off the loopback line of /etc/hosts, or " + fix);
  }
  pollfd caller{.fd = listener, .events = POLLIN};
  if (dial.socket && listener >= 0 &&
      ::poll(&caller, 1, static_cast<int>(to_ms(host_bounds.dial))) != 1) {
    return failed(address + " leads to another program than this member", fix);
  }
  if (dial.socket) return passed(address + " reaches it from this host");
  const std::string detail =
      fmt::format("{} does not reach it from this host: {}", address, dial.why);
  if (listen_at({parse_endpoint(address)->host, 0})) {
    return failed(detail, "make --listen and --advertise agree, and open the port in the firewall");
  }
  // A router may forward it, and only for those outside.
  return warned(detail, "unless a router forwards that address here, " + fix);
}

}  // namespace

Verdict check_port(const Subject& subject) {
  if (is_members_port(subject, subject.given.listen)) {
    const std::string& listen = subject.flags.listen;
    return passed(listen.empty() ? "the member has its port" : "the member listens on " + listen);
  }
  if (subject.status && !*subject.status)
    return skipped("a member that does not answer may have it");
  const auto port = take_trial_port(subject);
  if (port) return passed(local_endpoint(port->listener.get()).text() + " is free");
  const std::string& message = port.error().message;
  return failed(message.substr(0, message.find(';')), port_fix(port.error(), "--listen"));
}

Verdict check_http_port(const Subject& subject) {
  const auto file = read_file(subject.place().folder.root + "/web", web_file_bytes);
  const auto setup = file ? decode<msg::WebSetup>(as_bytes(*file)) : std::nullopt;
  const std::string remembered = setup ? setup->listen : "";
  const std::string address = subject.given.http.value_or(remembered);
  const auto endpoint = parse_endpoint(address);
  if (!endpoint) return skipped("no --http is given or remembered");
  const auto listener = listen_at(*endpoint);
  const bool serves = subject.status && address == remembered;
  if (serves && listener) {
    return warned("the member does not serve " + address, "see its log, and start it again");
  }
  if (serves) return passed("the member has " + address);
  if (listener) return passed(address + " is free");
  return failed(listener.error().message, port_fix(listener.error(), "--http"));
}

Verdict check_address(const Subject& subject) {
  if (is_members_port(subject, subject.given.listen)) {
    auto address = parse_endpoint(subject.member()->address);
    const auto given = parse_endpoint(subject.given.advertise.value_or(""));
    if (!address) return skipped("the member has no address yet");
    if (given) address = Endpoint{given->host, given->port == 0 ? address->port : given->port};
    return judge_advertised(address->text(), -1);
  }
  const auto port = take_trial_port(subject);
  if (!port) return skipped("it needs the port");
  const Endpoint bound = local_endpoint(port->listener.get());
  const auto address =
      choose_advertised(bound, subject.flags.advertise,
                        bound.wildcard() ? outside_host(bound.host == "::") : std::nullopt);
  if (address) return judge_advertised(*address, port->listener.get());
  const std::string& message = address.error().message;
  const std::size_t split = message.rfind("; ");
  return failed(message.substr(0, split), message.substr(split + 2));
}

Verdict check_peers(const Subject& subject) {
  if (subject.member() == nullptr) return skipped("only a running member knows where they are");
  const auto fleet = cli::read_fleet(subject.client);
  if (!fleet) return warned(fleet.error().message, "see `mesh status` and the member's log");
  std::vector<std::pair<std::string, std::future<DialOutcome>>> dials;
  // The lost ones first, since they are why anybody asks.
  for (const bool lost : {true, false}) {
    for (const cli::Member& peer : fleet->members) {
      if (peer.lost() != lost || peer.record.id == subject.member()->member) continue;
      if (dials.size() == host_bounds.dialled_peers) break;
      dials.emplace_back(
          fmt::format("{} at {}", peer.record.name, peer.record.address),
          std::async(std::launch::async, dial_and_wait, peer.record.address, host_bounds.dial));
    }
  }
  if (dials.empty()) return skipped("the fleet has no other member");
  std::vector<std::string> unreached;
  bool only_refused = true;
  for (auto& [peer, dial] : dials) {
    const DialOutcome outcome = dial.get();
    if (outcome.socket) continue;
    unreached.push_back(fmt::format("{} ({})", peer, outcome.why));
    only_refused = only_refused && outcome.refused;
  }
  if (unreached.empty()) return passed("this host reaches " + cli::counted(dials.size(), "peer"));
  return warned("cannot reach " + cli::joined(unreached),
                only_refused
                    ? "start those members, or expel them with `mesh remove`"
                    : "see that those hosts are up, and open their ports in the firewalls");
}

}  // namespace mesh::selftest
