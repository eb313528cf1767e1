// mesh-web: the web page, the HTTP API and the metrics, for `mesh web` or for `mesh-node --http`.
#include <malloc.h>
#include <sys/prctl.h>
#include <sys/socket.h>

#include <csignal>
#include <exception>

#include "base/ids.hpp"
#include "base/payload.hpp"
#include "input/arguments.hpp"
#include "net/endpoint.hpp"
#include "schema/web.hpp"
#include "server.hpp"
#include "show/console.hpp"
#include "show/interrupt.hpp"
#include "show/record.hpp"

namespace mesh::web {
namespace {

constexpr int members_listener = 3;
constexpr std::size_t max_setup_bytes = std::size_t{64} << 10U;
/// By default each thread may get an arena of its own, and keep its own peak for ever.
constexpr int malloc_arenas = 2;

Error needs_tls(const std::string& address) {
  return bad_input(
      "{} is not a loopback address, so tokens would cross the network; serve it by TLS with "
      "--cert and --key, or reach a loopback port through ssh -L",
      address);
}

/// Completes a site that has its listener, and returns its origin.
Result<std::string> set_up(Site& site, const std::string& dir, const msg::WebSetup& setup) {
  auto place = cli::find_place(dir, {});
  if (!place) return place.error();
  site.place = std::move(*place);
  site.place.autostart = false;
  Endpoint bound = local_endpoint(site.listener.get());
  if (setup.certificate.empty()) {
    if (!bound.loopback()) return needs_tls(bound.text());
    return "http://" + bound.text();
  }
  auto loaded = Certificate::load(setup.certificate, setup.key);
  if (!loaded) return loaded.error();
  // The address must pass the browser's check of the certificate.
  const auto given = parse_endpoint(setup.listen);
  if (given && loaded->covers(given->host)) {
    bound.host = given->host;
  } else if (!loaded->name().empty()) {
    bound.host = loaded->name();
  } else if (bound.wildcard()) {
    bound.host = outside_host(true).value_or("localhost");
  }
  site.certificate = std::move(*loaded);
  return "https://" + bound.text();
}

/// The member sends the setup on stdin, and hears there the origin or the reason for a failure.
int serve_for_member(const std::string& dir) {
  ::prctl(PR_SET_PDEATHSIG, SIGKILL);
  std::signal(SIGPIPE, SIG_IGN);
  // A terminal's Ctrl-C is for the member, which ends this process in its turn.
  std::signal(SIGINT, SIG_IGN);
  Bytes packet(max_setup_bytes);
  const ssize_t size = ::recv(STDIN_FILENO, packet.data(), packet.size(), 0);
  packet.resize(size < 0 ? 0 : static_cast<std::size_t>(size));
  const auto setup = decode<msg::WebSetup>(packet);
  if (!setup || setup->secret.size() != web_secret_bytes) {
    std::fputs("mesh-web: --for-member is for mesh-node --http; see `mesh web --help`\n", stderr);
    return raw(Fault::bad_input);
  }
  Site site{.listener = Descriptor{members_listener},
            .recognise =
                [secret = setup->secret](std::string_view token) {
                  return verify_web_token(token, secret, web_clock_ms());
                },
            .for_others = true};
  const auto origin = set_up(site, dir, *setup);
  const std::string& said = origin ? *origin : origin.error().message;
  // This fails if the member died before its death was tied to this process's.
  if (::send(STDIN_FILENO, said.data(), said.size(), 0) < 0 || !origin) return 1;
  serve(site);
}

Result<Descriptor> listen_as_told(const msg::WebSetup& setup) {
  const auto wanted = parse_endpoint(setup.listen);
  if (!wanted) return cli::in_option("listen", wanted.error());
  if (setup.certificate.empty() != setup.key.empty()) {
    return bad_input("--cert and --key go together");
  }
  if (setup.certificate.empty() && !wanted->loopback()) return needs_tls(setup.listen);
  auto listener = listen_at(*wanted);
  if (listener) return listener;
  return failure("{}; choose another address with --listen", listener.error().message);
}

/// Returns only if it cannot serve, or was asked for help.
Result<> serve_in_foreground(const cli::Words& words, cli::Console& console) {
  const auto given = cli::parse_arguments({.name = "web",
                                           .summary = "Serve the page; see `mesh web --help`",
                                           .options = {{"dir", "DIR", "The state folder"},
                                                       {"listen", "HOST:PORT", "Where to serve"},
                                                       {"cert", "FILE", "A PEM certificate"},
                                                       {"key", "FILE", "Its PEM key"},
                                                       {"json", "", "Print JSON"}}},
                                          words);
  if (!given) return given.error();
  if (!given->help.empty()) {
    console.print(given->help);
    return {};
  }
  const msg::WebSetup setup{.listen = given->has("listen") ? given->text("listen") : "127.0.0.1:0",
                            .certificate = given->text("cert"),
                            .key = given->text("key")};
  auto listener = listen_as_told(setup);
  if (!listener) return listener.error();
  const std::string token = random_web_token();
  Site site{.listener = std::move(*listener),
            .recognise = [&token](std::string_view shown) -> Result<WebClaims> {
              if (is_same_secret(shown, token)) return WebClaims{.expires_ms = UINT64_MAX};
              return failure("the token is not this server's; use the one that `mesh web` printed");
            }};
  const auto origin = set_up(site, given->text("dir"), setup);
  if (!origin) return origin.error();
  const std::string address = *origin + "/#token=" + token;
  const cli::Record record{{"address", address}, {"origin", *origin}, {"token", token}};
  console.print(given->has("json") ? cli::to_json(record) : address + "\n");
  console.flush();
  console.note("open that address in a browser; it reads with your rights, until Ctrl-C");
  serve(site);
}

int run(const cli::Words& words) {
  ::mallopt(M_ARENA_MAX, malloc_arenas);
  if (words.size() == 2 && words[0] == "--for-member") return serve_for_member(words[1]);
  cli::handle_signals();
  cli::Console console(STDOUT_FILENO, STDERR_FILENO);
  const Result<> outcome = serve_in_foreground(words, console);
  console.flush();
  if (outcome) return 0;
  console.note(outcome.error().message);
  return raw(outcome.error().fault);
}

}  // namespace
}  // namespace mesh::web

int main(int count, char** words) {
  try {
    return mesh::web::run({words + 1, words + count});
  } catch (const std::exception& thrown) {
    std::fprintf(stderr, "mesh-web: %s\n", thrown.what());
    return 1;
  }
}
