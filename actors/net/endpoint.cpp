// The socket calls behind endpoints.
#include "net/endpoint.hpp"

#include <arpa/inet.h>
#include <ifaddrs.h>
#include <net/if.h>
#include <netdb.h>
#include <poll.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <charconv>
#include <memory>

#include "base/files.hpp"

namespace mesh {
namespace {

using AddressList = std::shared_ptr<addrinfo>;

constexpr std::size_t max_host_letters = 253;

Result<AddressList> resolve(const Endpoint& endpoint) {
  const addrinfo hints{.ai_flags = AI_NUMERICSERV, .ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  const int code =
      ::getaddrinfo(endpoint.host.c_str(), std::to_string(endpoint.port).c_str(), &hints, &found);
  if (code != 0) return failure("cannot resolve {}: {}", endpoint.host, ::gai_strerror(code));
  return AddressList{found, ::freeaddrinfo};
}

Endpoint to_endpoint(const sockaddr* address) {
  std::array<char, INET6_ADDRSTRLEN> host{};
  if (address->sa_family == AF_INET6) {
    const auto* six = reinterpret_cast<const sockaddr_in6*>(address);
    ::inet_ntop(AF_INET6, &six->sin6_addr, host.data(), host.size());
    return {host.data(), ntohs(six->sin6_port)};
  }
  if (address->sa_family != AF_INET) return {};
  const auto* four = reinterpret_cast<const sockaddr_in*>(address);
  ::inet_ntop(AF_INET, &four->sin_addr, host.data(), host.size());
  return {host.data(), ntohs(four->sin_port)};
}

Endpoint end_of(int socket, decltype(&::getpeername) query) {
  sockaddr_storage storage{};
  socklen_t size = sizeof storage;
  auto* address = reinterpret_cast<sockaddr*>(&storage);
  return query(socket, address, &size) == 0 ? to_endpoint(address) : Endpoint{};
}

Descriptor socket_for(const addrinfo& address) {
  Descriptor socket(::socket(address.ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
  // On a dialling socket too: the port that it borrows may be one that a member will come back to.
  const int on = 1;
  if (socket) ::setsockopt(socket.get(), SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
  return socket;
}

/// Zero, or the errno value.
int connect_within(int socket, const addrinfo& address, Duration timeout) {
  if (::connect(socket, address.ai_addr, address.ai_addrlen) != 0 && errno != EINPROGRESS) {
    return errno;
  }
  pollfd wanted{.fd = socket, .events = POLLOUT};
  if (::poll(&wanted, 1, static_cast<int>(to_ms(timeout))) != 1) return ETIMEDOUT;
  int error = 0;
  socklen_t size = sizeof error;
  if (::getsockopt(socket, SOL_SOCKET, SO_ERROR, &error, &size) != 0) return errno;
  // TCP connects a socket to itself when it is lent the very port that nothing listens on.
  if (error == 0 && local_endpoint(socket).text() == end_of(socket, ::getpeername).text()) {
    return ECONNREFUSED;
  }
  return error;
}

std::string default_route_interface() {
  const auto table = read_file("/proc/net/route", std::size_t{1} << 20U);
  if (!table) return {};
  for (std::size_t end = table->find('\n'); end != std::string::npos;
       end = table->find('\n', end + 1)) {
    const std::size_t tab = table->find('\t', end);
    if (tab != std::string::npos && table->compare(tab, 10, "\t00000000\t") == 0) {
      return table->substr(end + 1, tab - end - 1);
    }
  }
  return {};
}

}  // namespace

std::string Endpoint::text() const {
  return host.find(':') == std::string::npos ? fmt::format("{}:{}", host, port)
                                             : fmt::format("[{}]:{}", host, port);
}

bool Endpoint::loopback() const {
  in_addr four{};
  if (::inet_pton(AF_INET, host.c_str(), &four) == 1) return host.starts_with("127.");
  return host == "localhost" || host == "::1" || host.starts_with("::ffff:127.");
}

bool Endpoint::wildcard() const {
  return host == "0.0.0.0" || host == "::";
}

Result<Endpoint> parse_endpoint(std::string_view text) {
  const Error wrong = bad_input(
      "'{}' is not HOST:PORT with a port up to 65535, such as 0.0.0.0:7421 or [::1]:7421", text);
  const std::size_t colon = text.rfind(':');
  if (colon == std::string_view::npos) return wrong;
  std::string_view host = text.substr(0, colon);
  const bool bracketed = host.starts_with('[') && host.ends_with(']');
  if (bracketed) host = host.substr(1, host.size() - 2);
  if (host.size() > max_host_letters) {
    return bad_input("a host's name has at most {} characters, not {}", max_host_letters,
                     host.size());
  }
  const auto fits = [bracketed](unsigned char letter) {
    return std::isalnum(letter) != 0 || letter == '.' || letter == '-' || letter == '_' ||
           (bracketed && (letter == ':' || letter == '%'));
  };
  Endpoint endpoint{std::string{host}};
  const char* end = text.data() + text.size();
  const auto parsed = std::from_chars(text.data() + colon + 1, end, endpoint.port);
  if (host.empty() || !std::all_of(host.begin(), host.end(), fits) || parsed.ec != std::errc{} ||
      parsed.ptr != end) {
    return wrong;
  }
  return endpoint;
}

bool is_loopback_address(std::string_view address) {
  const auto endpoint = parse_endpoint(address);
  return endpoint && endpoint->loopback();
}

Result<Descriptor> listen_at(const Endpoint& endpoint) {
  const auto addresses = resolve(endpoint);
  if (!addresses) return addresses.error();
  int error = 0;
  for (const addrinfo* one = addresses->get(); one != nullptr && error != EADDRINUSE;
       one = one->ai_next) {
    Descriptor socket = socket_for(*one);
    const int off = 0;
    if (socket && one->ai_family == AF_INET6) {
      ::setsockopt(socket.get(), IPPROTO_IPV6, IPV6_V6ONLY, &off, sizeof off);
    }
    if (socket && ::bind(socket.get(), one->ai_addr, one->ai_addrlen) == 0 &&
        ::listen(socket.get(), SOMAXCONN) == 0) {
      return socket;
    }
    error = errno;
  }
  return Error{
      .fault = error == EADDRINUSE ? Fault::unavailable : Fault::failed,
      .message = fmt::format("cannot listen on {}: {}", endpoint.text(), errno_text(error))};
}

Endpoint local_endpoint(int socket) {
  return end_of(socket, ::getsockname);
}

std::string peer_host(int socket) {
  return end_of(socket, ::getpeername).host;
}

bool peer_is_on_this_host(int socket) {
  const Endpoint peer = end_of(socket, ::getpeername);
  return peer.loopback() || peer.host == local_endpoint(socket).host;
}

std::optional<std::string> outside_host(bool allow_ipv6) {
  ifaddrs* list = nullptr;
  if (::getifaddrs(&list) != 0) return std::nullopt;
  const std::unique_ptr<ifaddrs, decltype(&::freeifaddrs)> owner(list, ::freeifaddrs);
  const std::string preferred = default_route_interface();
  std::optional<std::string> best;
  int best_rank = 0;
  for (const ifaddrs* one = list; one != nullptr; one = one->ifa_next) {
    if (one->ifa_addr == nullptr || (one->ifa_flags & IFF_UP) == 0) continue;
    const Endpoint endpoint = to_endpoint(one->ifa_addr);
    const bool six = one->ifa_addr->sa_family == AF_INET6;
    if (endpoint.host.empty() || endpoint.loopback() || endpoint.host.starts_with("fe80:") ||
        (six && !allow_ipv6)) {
      continue;
    }
    const int rank = 1 + (six ? 0 : 4) + (preferred == one->ifa_name ? 2 : 0) +
                     ((one->ifa_flags & IFF_RUNNING) != 0 ? 1 : 0);
    if (rank > best_rank) {
      best = endpoint.host;
      best_rank = rank;
    }
  }
  return best;
}

DialOutcome dial_and_wait(const std::string& address, Duration timeout) {
  const auto endpoint = parse_endpoint(address);
  if (!endpoint) return {.why = endpoint.error().message};
  const auto addresses = resolve(*endpoint);
  if (!addresses) return {.why = addresses.error().message};
  DialOutcome outcome{.refused = true};
  for (const addrinfo* one = addresses->get(); one != nullptr; one = one->ai_next) {
    Descriptor socket = socket_for(*one);
    const int error = socket ? connect_within(socket.get(), *one, timeout) : errno;
    if (error == 0) return {.socket = std::move(socket)};
    outcome.refused = outcome.refused && error == ECONNREFUSED;
    outcome.why = errno_text(error);
  }
  return outcome;
}

}  // namespace mesh
