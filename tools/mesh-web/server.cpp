// Accepts connections, and takes each request past the checks to its file, reading or stream.
#include "server.hpp"

#include <poll.h>

#include <algorithm>
#include <system_error>
#include <thread>

#include "base/units.hpp"
#include "feeds.hpp"
#include "net/endpoint.hpp"
#include "page_files.hpp"
#include "seats.hpp"
#include "settings.hpp"
#include "wire.hpp"

namespace mesh::web {
namespace {

constexpr std::string_view stream_path = "/api/v1/stream";
/// Out of descriptors or threads, accepting again at once would only spin.
constexpr Duration shortage_pause = 50ms;

httplib::Headers common_headers() {
  return {{"Content-Security-Policy",
           "default-src 'self'; img-src 'self' blob:; object-src 'none'; base-uri 'none'; "
           "form-action 'none'; frame-ancestors 'none'"},
          {"X-Content-Type-Options", "nosniff"},
          {"X-Frame-Options", "DENY"},
          {"Referrer-Policy", "no-referrer"},
          {"Cross-Origin-Opener-Policy", "same-origin"},
          {"Cross-Origin-Resource-Policy", "same-origin"},
          {"Accept-Ranges", "none"},
          {"Cache-Control", "no-store"}};
}

std::string_view type_of(std::string_view path) {
  if (path.ends_with(".html")) return "text/html; charset=utf-8";
  if (path.ends_with(".css")) return "text/css; charset=utf-8";
  if (path.ends_with(".js")) return "text/javascript; charset=utf-8";
  if (path.ends_with(".svg")) return "image/svg+xml";
  if (path.ends_with(".png")) return "image/png";
  if (path.ends_with(".ico")) return "image/x-icon";
  if (path.ends_with(".json")) return json_type;
  return "text/plain; charset=utf-8";
}

Reply page_file(std::string_view path) {
  const auto found = page_files().find(path == "/" ? "/index.html" : path);
  if (found == page_files().end()) return refusal(Status::not_found, "there is no such file");
  return {Status::ok, std::string{as_text(found->second)}, type_of(found->first)};
}

void fill(httplib::Response& response, Reply reply) {
  response.status = static_cast<int>(reply.status);
  response.body = std::move(reply.body);
  response.set_header("Content-Type", std::string{reply.type});
  if (reply.status == Status::unauthorised) response.set_header("WWW-Authenticate", "Bearer");
  if (reply.status == Status::method_not_allowed) response.set_header("Allow", "GET, HEAD");
}

struct Shared {
  const Site& site;
  Readers readers{site.place, site.for_others};
  Seats seats;
  Feeds feeds;
};

/// One connection. The library parses its requests and frames its answers.
class Visit final : public httplib::Server {
 public:
  Visit(Shared& shared, Seats::Ticket seat)
      : shared_(shared),
        site_(shared.site),
        seat_(seat),
        wire_(seat->socket.get(), site_.certificate ? site_.certificate->context() : nullptr) {
    // Without a listener the library takes itself to be stopping, and ends every stream.
    svr_sock_ = site_.listener.get();
    set_keep_alive_timeout(static_cast<time_t>(settings.request_time / 1s) - 1);
    set_keep_alive_max_count(INT_MAX);
    set_default_headers(common_headers());
    set_pre_routing_handler([this](const httplib::Request& request, httplib::Response& response) {
      if (auto reply = answer(request, response)) fill(response, std::move(*reply));
      return HandlerResponse::Handled;
    });
    set_error_handler([](const httplib::Request& /*request*/, httplib::Response& response) {
      if (!response.body.empty()) return;
      fill(response, refusal(static_cast<Status>(response.status),
                             fmt::format("the request is malformed, or over the limit of {} for a "
                                         "line or {} for all its headers",
                                         format_size(CPPHTTPLIB_HEADER_MAX_LENGTH),
                                         format_size(settings.max_request_bytes))));
    });
    set_exception_handler([](const auto& /*request*/, auto& response, const auto& /*thrown*/) {
      fill(response, refusal(Status::unavailable, "the server is out of memory or threads"));
    });
  }

  void run() {
    for (bool goes_on = true; goes_on;) {
      wire_.expect_request();
      bool closed = false;
      bool in_step = false;
      const bool answered = process_request(
          wire_, false, closed, [&](httplib::Request& request) { in_step = prepare(request); });
      shared_.seats.release(seat_);
      goes_on = answered && in_step && !closed;
    }
    wire_.finish();
  }

 private:
  /// Returns whether the next bytes are another request, and not a body.
  static bool prepare(httplib::Request& request) {
    // Ranges would multiply an answer, and the library's compression costs more than it saves.
    request.ranges.clear();
    request.headers.erase("Accept-Encoding");
    request.headers.erase("Expect");
    if (!request.has_header("Content-Length") && !request.has_header("Transfer-Encoding")) {
      return true;
    }
    request.headers.erase("Connection");
    request.set_header("Connection", "close");
    return false;
  }

  /// A foreign page can point its own name at this address, but cannot change the name it sends.
  /// Any port will do, since a tunnel may have another.
  bool is_own_host(const httplib::Request& request) const {
    if (request.get_header_value_count("Host") != 1) return false;
    std::string host = request.get_header_value("Host");
    std::ranges::transform(host, host.begin(), [](unsigned char one) { return std::tolower(one); });
    auto named = parse_endpoint(host);
    if (!named) named = parse_endpoint(host + ":0");
    if (!named) return false;
    return named->loopback() || (site_.certificate && site_.certificate->covers(named->host));
  }

  Result<WebClaims> user_of(const httplib::Request& request) const {
    constexpr std::string_view scheme = "Bearer ";
    const std::string given = request.get_header_value("Authorization");
    if (::strncasecmp(given.c_str(), scheme.data(), scheme.size()) != 0) {
      return failure("this needs `Authorization: Bearer TOKEN`; `mesh web` prints a token");
    }
    return site_.recognise(std::string_view{given}.substr(scheme.size()));
  }

  /// Nothing for a stream.
  std::optional<Reply> answer(const httplib::Request& request, httplib::Response& response) {
    if (!is_own_host(request)) {
      return refusal(Status::forbidden,
                     "the Host header must be localhost, a loopback address, or a name in this "
                     "server's certificate");
    }
    if (request.method != "GET" && request.method != "HEAD") {
      return refusal(Status::method_not_allowed, "this server only reads; use GET");
    }
    const auto target = parse_target(request.target);
    if (!target) return refusal(target.error());
    if (target->path == "/healthz") return shared_.readers.health();
    if (target->path != "/metrics" && !target->path.starts_with("/api/")) {
      return page_file(target->path);
    }
    const auto user = user_of(request);
    if (!user) return refusal(Status::unauthorised, user.error().message);
    const bool streams = target->path == stream_path;
    if (const auto room = shared_.seats.hold(seat_, user->uid, streams); !room) {
      return refusal(Status::too_many, room.error().message);
    }
    if (streams) return open_stream(*target, *user, response);
    const auto query = query_for(*target);
    if (!query) return refusal(query.error());
    return shared_.readers.of(*user)->read(*query, cli::now());
  }

  std::optional<Reply> open_stream(const Target& target, const WebClaims& user,
                                   httplib::Response& response) {
    const auto is_watch = [](const auto& one) { return one.first == "watch"; };
    if (target.parameters.empty() || target.parameters.size() > settings.max_stream_watches ||
        !std::ranges::all_of(target.parameters, is_watch)) {
      return refusal(bad_input("a stream takes 1 to {} of watch=ROUTE, and nothing else",
                               settings.max_stream_watches));
    }
    const auto reader = shared_.readers.of(user);
    const auto watcher = std::make_shared<Watcher>(shared_.feeds);
    for (const auto& parameter : target.parameters) {
      const auto watched = parse_target(std::string{api_root} + parameter.second);
      if (!watched) return refusal(watched.error());
      auto query = query_for(*watched);
      if (!query) return refusal(query.error());
      if (!query->watchable) return refusal(bad_input("only a route with JSON can be watched"));
      if (const auto room = watcher->watch(reader, *watched, std::move(*query)); !room) {
        return refusal(Status::too_many, room.error().message);
      }
    }
    response.status = static_cast<int>(Status::ok);
    response.set_chunked_content_provider(
        "text/event-stream",
        [this, watcher, until_ms = user.expires_ms](std::size_t /*sent*/, httplib::DataSink& sink) {
          return send_events(*watcher, until_ms, sink);
        });
    return std::nullopt;
  }

  bool send_events(Watcher& watcher, std::uint64_t until_ms, httplib::DataSink& sink) const {
    for (Instant last_sent = cli::now(); !wire_.has_hung_up();) {
      std::string text = watcher.events(settings.refresh);
      if (web_clock_ms() >= until_ms) {
        sink.done();
        return true;
      }
      if (text.empty() && cli::now() - last_sent >= settings.heartbeat) text = ":\n\n";
      if (text.empty()) continue;
      if (!sink.write(text.data(), text.size())) break;
      last_sent = cli::now();
    }
    return false;
  }

  Shared& shared_;
  const Site& site_;
  Seats::Ticket seat_;
  Wire wire_;
};

void attend(Shared& shared, Seats::Ticket seat) {
  try {
    Visit(shared, seat).run();
  } catch (const std::exception& thrown) {
    std::fprintf(stderr, "mesh-web: a connection failed: %s\n", thrown.what());
  }
  shared.seats.leave(seat);
}

}  // namespace

void serve(const Site& site) {
  Shared shared{site};
  while (true) {
    pollfd waiting{.fd = site.listener.get(), .events = POLLIN};
    ::poll(&waiting, 1, -1);
    Descriptor socket(::accept4(waiting.fd, nullptr, nullptr, SOCK_CLOEXEC | SOCK_NONBLOCK));
    if (!socket) {
      if (errno != EAGAIN && errno != ECONNABORTED) cli::nap(shortage_pause);
      continue;
    }
    const int on = 1;
    ::setsockopt(socket.get(), IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
    // A watcher whose host has vanished would otherwise keep its readings going for minutes.
    const auto silence_ms = static_cast<unsigned>(to_ms(settings.write_time));
    ::setsockopt(socket.get(), IPPROTO_TCP, TCP_USER_TIMEOUT, &silence_ms, sizeof silence_ms);
    const auto seat = shared.seats.admit(std::move(socket));
    if (!seat) continue;
    try {
      std::thread(attend, std::ref(shared), *seat).detach();
    } catch (const std::system_error&) {
      shared.seats.leave(*seat);
      cli::nap(shortage_pause);
    }
  }
}

}  // namespace mesh::web
