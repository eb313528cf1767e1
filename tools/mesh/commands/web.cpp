// Prints the address of the member's web page with a token, or else becomes a server of its own.
#include "commands/web.hpp"

#include <unistd.h>

#include <cerrno>

#include "base/units.hpp"
#include "schema/api.hpp"
#include "schema/web.hpp"

namespace mesh::cli {
namespace {

/// A working day for a person, and a month for a scraper.
constexpr Duration page_ttl = 12h;
constexpr Duration scraper_ttl = 30 * 24h;

Error become_server(const Invocation& call) {
  // A client of its own, so that a laptop's tunnel has ended before this process is another.
  const auto status =
      Client(call.client.place(), call.console).ask<msg::Status>(msg::StatusQuery{});
  if (!status) return status.error();
  Words words{beside_this_executable("mesh-web"), "--dir", call.client.place().folder.root};
  for (const std::string name : {"listen", "cert", "key"}) {
    if (call.arguments.has(name))
      words.insert(words.end(), {"--" + name, call.arguments.text(name)});
  }
  if (call.wants_json()) words.emplace_back("--json");
  std::vector<char*> pointers;
  for (std::string& word : words) pointers.push_back(word.data());
  pointers.push_back(nullptr);
  ::execv(pointers.front(), pointers.data());
  return failure("cannot run {}: {}; install it beside `mesh`", words.front(), errno_text(errno));
}

void print_pass(const Invocation& call, const msg::WebPass& pass, Duration ttl) {
  const std::string address = pass.origin + "/#token=" + pass.token;
  if (call.wants_json()) {
    call.console.print(to_json(Record{{"address", address},
                                      {"origin", pass.origin},
                                      {"token", pass.token},
                                      {"user", pass.user},
                                      {"expires_ms", pass.expires_ms}}));
    return;
  }
  call.console.print((call.arguments.has("token") ? pass.token : address) + "\n");
  call.console.note(fmt::format("the token reads {} with the rights of {}, for {}", pass.origin,
                                pass.user, format_duration(ttl)));
}

Result<Exit> web(const Invocation& call) {
  const Arguments& given = call.arguments;
  for (const char* own : {"listen", "cert", "key"}) {
    for (const char* members : {"token", "ttl"}) {
      if (const auto alone = given.at_most_one_of({own, members}); !alone) return alone.error();
    }
  }
  if (given.has("listen") || given.has("cert") || given.has("key")) return become_server(call);
  const auto ttl_ms = given.milliseconds("ttl", to_ms(given.has("token") ? scraper_ttl : page_ttl));
  if (!ttl_ms) return ttl_ms.error();
  if (!call.client.place().remote) {
    const auto pass = call.client.ask<msg::WebPass>(msg::WebPassQuery{.ttl_ms = *ttl_ms});
    if (!pass) return pass.error();
    if (!pass->token.empty()) {
      print_pass(call, *pass, from_ms(*ttl_ms));
      return Exit::success;
    }
  }
  if (given.has("token") || given.has("ttl")) {
    return bad_input(
        "--token and --ttl are for the host of a member that runs with `mesh-node --http "
        "HOST:PORT`; plain `mesh web` serves the page by itself");
  }
  return become_server(call);
}

}  // namespace

std::vector<Command> web_commands() {
  return {
      {{.name = "web",
        .summary = "Watch the fleet in a browser, or get a token for its HTTP API",
        .options = {{"listen", "HOST:PORT", "Serve here (default: a free port on loopback)"},
                    {"cert", "FILE", "Serve TLS with this PEM certificate; needed off loopback"},
                    {"key", "FILE", "The certificate's PEM key"},
                    {"token", "", "Print only a token for the member's own server"},
                    {"ttl", "DURATION", "How long its token lasts (12h; 30d with --token)"},
                    json_option},
        .examples = {"mesh web", "mesh web --token --ttl 90d > prometheus.token"}},
       web}};
}

}  // namespace mesh::cli
