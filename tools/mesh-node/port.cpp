// Opens the fleet's port.
#include "port.hpp"

#include <sys/utsname.h>

namespace mesh {
namespace {

constexpr std::string_view default_listen = "127.0.0.1:7421";
constexpr std::string_view any_loopback_port = "127.0.0.1:0";

/// Many systems resolve their own name to 127.0.1.1, but whoever names the host means others to
/// reach it.
Result<Descriptor> listen_as_meant(const Endpoint& wanted) {
  auto listener = listen_at(wanted);
  const bool own_name = wanted.host.substr(0, wanted.host.find('.')) == short_host_name();
  if (!listener || !own_name || wanted.loopback() || !local_endpoint(listener->get()).loopback()) {
    return listener;
  }
  const auto outside = outside_host(true);
  if (!outside) return listener;
  log::warning("{} is a loopback address here, so this member listens on {}", wanted.host,
               *outside);
  return listen_at({*outside, wanted.port});
}

}  // namespace

std::string short_host_name() {
  utsname names{};
  ::uname(&names);
  const std::string name = std::data(names.nodename);
  return name.substr(0, name.find('.'));
}

Result<std::string> choose_advertised(const Endpoint& bound, const std::string& advertise,
                                      const std::optional<std::string>& outside) {
  if (!advertise.empty()) {
    auto given = parse_endpoint(advertise);
    if (!given) return given.error();
    if (given->loopback() && !bound.loopback()) {
      return bad_input(
          "this member listens on {}, but other hosts cannot reach it at {}; give --advertise "
          "another address, or 'auto'",
          bound.text(), advertise);
    }
    if (given->port == 0) given->port = bound.port;
    return given->text();
  }
  if (!bound.wildcard()) return bound.text();
  if (!outside) {
    return failure(
        "this member listens on {}, but the host has no address for others to reach; bring the "
        "network up, or say --advertise HOST:PORT or --listen 127.0.0.1:{}",
        bound.text(), bound.port);
  }
  return Endpoint{*outside, bound.port}.text();
}

Result<MemberPort> take_port(const NodeOptions& options, msg::MemberFlags& flags) {
  std::string& remembered = options.automatic ? flags.automatic_listen : flags.listen;
  const std::string_view fallback =
      options.automatic || options.local ? any_loopback_port : default_listen;
  auto wanted = parse_endpoint(
      options.listen.value_or(remembered.empty() ? std::string{fallback} : remembered));
  if (!wanted) return wanted.error();

  // Peers know the last port, so it is the first choice even where any will do.
  const bool any_port = wanted->port == 0 || (options.automatic && !options.listen);
  const auto last = parse_endpoint(remembered);
  if (wanted->port == 0 && last && last->host == wanted->host) wanted->port = last->port;
  auto listener = listen_as_meant(*wanted);
  if (!listener && any_port) listener = listen_as_meant({wanted->host, 0});
  if (!listener) {
    return failure("{}; choose another address with --listen", listener.error().message);
  }

  const Endpoint bound = local_endpoint(listener->get());
  auto advertised =
      choose_advertised(bound, options.automatic ? std::string{} : flags.advertise,
                        bound.wildcard() ? outside_host(bound.host == "::") : std::nullopt);
  if (!advertised) return advertised.error();
  remembered = Endpoint{wanted->host, bound.port}.text();
  return MemberPort{std::move(*listener), std::move(*advertised)};
}

}  // namespace mesh
