// Speaks TLS for `mesh` in a client's folder, so that `mesh` itself loads no TLS library.
//
// Stdin is a socket to `mesh`, which gets one frame with the outcome. For `login` it has first sent
// the token. After `connect` has succeeded, the socket is as good as a member's own.
#include <unistd.h>

#include <algorithm>
#include <array>
#include <climits>
#include <cstdio>
#include <thread>

#include "base/files.hpp"
#include "carry.hpp"
#include "net/client_folder.hpp"
#include "net/endpoint.hpp"
#include "net/protocol.hpp"
#include "net/token.hpp"
#include "search.hpp"

namespace mesh::remote_client {
namespace {

using Clock = std::chrono::steady_clock;

struct RemoteSettings {
  /// Each is longer than a member waits for a leader, so that its own reason arrives.
  static constexpr Duration hello_timeout = 6s;
  static constexpr Duration login_timeout = 15s;
  /// How long a login keeps trying while no member answers.
  static constexpr Duration login_patience = 10s;
  static constexpr Duration retry_pause = 200ms;
  /// More than any token takes.
  static constexpr std::size_t token_bytes = 4096;
};

using Addresses = std::vector<std::string>;

void tell(const Payload& outcome) {
  Bytes frame;
  append_frame(frame, {.to = local(Role::client), .payload = outcome});
  // If `mesh` has gone, the next read says so.
  static_cast<void>(write_all(STDIN_FILENO, frame));
}

/// The member that has answered, and then those of the others that this host could mean.
Addresses in_order(const Found& found, const Addresses& others) {
  const bool nearby = peer_is_on_this_host(found.call->socket());
  Addresses list{found.address};
  for (const std::string& address : others) {
    if (address != found.address && parse_endpoint(address) &&
        (nearby || !is_loopback_address(address))) {
      list.push_back(address);
    }
  }
  return list;
}

Result<> connect(const ClientFolder& home) {
  const auto client = home.load();
  if (!client) return client.error();
  const auto key = PrivateKey::parse(client->key);
  const auto certificate = Certificate::parse(client->certificate);
  if (!key || !certificate || certificate->key_fingerprint() != key->fingerprint()) {
    return failure("{} is damaged; run `mesh logout`, and `mesh login` with a new token",
                   home.identity());
  }
  const auto addresses = home.load_addresses();
  if (!addresses) return addresses.error();
  const ProtocolRange versions;
  const auto found = find_member({.tls = TlsContext(*key, *certificate, std::nullopt),
                                  .fleet = client->fleet,
                                  .authority = client->authority,
                                  .addresses = *addresses,
                                  .request = msg::ClientHello{.magic = protocol_magic,
                                                              .oldest_version = versions.oldest,
                                                              .newest_version = versions.newest},
                                  .answer_timeout = RemoteSettings::hello_timeout});
  if (!found) return found.error();
  const auto welcome = found->answer.as<msg::ClientWelcome>();
  if (!welcome) return failure("the answer from {} makes no sense", found->address);
  if (const Addresses fresh = in_order(*found, welcome->addresses); fresh != *addresses) {
    home.refresh_addresses(fresh);
  }
  tell(msg::Done{});
  carry(STDIN_FILENO, *found->call);
  return {};
}

std::string read_token_text() {
  std::string text(RemoteSettings::token_bytes, '\0');
  std::size_t size = 0;
  for (ssize_t got = 1; got > 0 && size < text.size();) {
    got = ::read(STDIN_FILENO, &text[size], text.size() - size);
    size += static_cast<std::size_t>(std::max<ssize_t>(got, 0));
  }
  return text.substr(0, size);
}

std::string host_name() {
  std::array<char, HOST_NAME_MAX + 1> name{};
  return ::gethostname(name.data(), HOST_NAME_MAX) == 0 ? name.data() : "";
}

/// Every try brings the same key, so together they make one certificate.
Result<Found> apply_for_certificate(const std::string& token, const msg::JoinClaims& claims,
                                    const PrivateKey& key) {
  const ProtocolRange versions;
  const Search search{.tls = TlsContext(key, Certificate::for_joiner(key), std::nullopt),
                      .fleet = claims.fleet,
                      .authority = claims.authority,
                      .addresses = claims.addresses,
                      .request = msg::ClientLogin{.magic = protocol_magic,
                                                  .oldest_version = versions.oldest,
                                                  .newest_version = versions.newest,
                                                  .token = token,
                                                  .hostname = host_name()},
                      .answer_timeout = RemoteSettings::login_timeout};
  for (const Instant deadline = Clock::now() + RemoteSettings::login_patience;;) {
    auto found = find_member(search);
    if (found || found.error().fault != Fault::unavailable || Clock::now() >= deadline)
      return found;
    std::this_thread::sleep_for(RemoteSettings::retry_pause);
  }
}

Result<> log_in(const ClientFolder& home) {
  const std::string token = read_token_text();
  const auto claims = read_token(token);
  if (!claims) return claims.error();
  if (auto meant = check_is_for_client(*claims); !meant) return meant;
  // A folder that takes no files comes to light before the fleet issues anything.
  if (auto saved = home.save_addresses(claims->addresses); !saved) return saved;
  const PrivateKey key = PrivateKey::generate();
  const auto found = apply_for_certificate(token, *claims, key);
  if (!found) return found.error();
  const auto grant = found->answer.as<msg::ClientGrant>();
  if (!grant) return failure("the answer from {} makes no sense", found->address);
  if (auto saved = home.save_addresses(in_order(*found, claims->addresses)); !saved) return saved;
  auto saved = home.save({.fleet = claims->fleet,
                          .id = grant->id,
                          .user = grant->user,
                          .key = key.secret(),
                          .certificate = grant->certificate,
                          .authority = claims->authority});
  if (saved) tell(msg::Done{});
  return saved;
}

}  // namespace
}  // namespace mesh::remote_client

int main(int argc, char** argv) {
  using namespace mesh::remote_client;
  const std::vector<std::string> words(argv + 1, argv + argc);
  if (words.size() != 2 || (words[0] != "login" && words[0] != "connect")) {
    std::fputs("mesh-remote is started by mesh; see `mesh login --help`\n", stderr);
    return 2;
  }
  const mesh::ClientFolder home{{words[1]}};
  const mesh::Result<> outcome = words[0] == "login" ? log_in(home) : connect(home);
  if (!outcome) tell(outcome.error());
  ::_exit(outcome ? 0 : 1);
}
