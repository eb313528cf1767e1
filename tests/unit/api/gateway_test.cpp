// The gateway on a real Unix socket, with a desk that echoes.
#include "api/gateway.hpp"

#include <doctest/doctest.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include <array>
#include <atomic>
#include <future>

#include "api/web_token.hpp"
#include "base/files.hpp"
#include "base/formats.hpp"
#include "base/runtime.hpp"
#include "base/state_folder.hpp"
#include "schema/api.hpp"
#include "schema/web.hpp"
#include "support/scratch.hpp"

namespace mesh::test {
namespace {

constexpr int patience_ms = 30'000;

/// Answers with the request's own body, StatusQuery with the whole Ask, and StopMember never.
class EchoingDesk final : public Actor {
 public:
  void receive(const Envelope& mail, Context& context) override {
    const auto ask = mail.payload.as<msg::Ask>();
    if (ask && ask->kind == kind_of<msg::StatusQuery>) {
      context.reply(msg::Answer{.kind = mail.payload.kind(), .body = mail.payload.copy()});
    } else if (ask && ask->kind != kind_of<msg::StopMember>) {
      context.reply(msg::Answer{.kind = ask->kind, .body = ask->body});
    }
  }
};

struct Counter {
  explicit Counter(const GatewaySettings& settings = {}) {
    const auto site = runtime->add_site(
        MemberId{1}, [this, settings](const Address& at) -> std::unique_ptr<Actor> {
          if (at.role == Role::desk) return std::make_unique<EchoingDesk>();
          return std::make_unique<Gateway>(std::move(*listen_for_clients(folder)), settings);
        });
    site->start(local(Role::desk), msg::Start{});
    site->start(local(Role::gateway), msg::Start{});
  }

  Scratch scratch;
  StateFolder folder{scratch.path()};
  std::unique_ptr<Runtime> runtime = Runtime::threaded(1);
};

struct Visitor {
  explicit Visitor(const Counter& counter)
      : socket(std::move(*connect_to_member(counter.folder))) {}

  void ask(std::uint64_t tag, const Payload& request) const {
    Bytes frame;
    append_frame(frame, {.tag = tag,
                         .payload = msg::Ask{.kind = request.kind(),
                                             .body = request.copy(),
                                             .user = "claimed",
                                             .runs_member = true}});
    REQUIRE(write_all(socket.get(), frame));
  }

  /// The body of the next answer, which must have this tag; empty if the gateway hangs up.
  Payload hear(std::uint64_t tag) {
    for (;;) {
      const auto next = frames.next();
      if (const std::optional<Envelope>& mail = *next) {
        CHECK(mail->tag == tag);
        const msg::Answer answer = mail->payload.as<msg::Answer>().value();
        return {answer.kind, answer.body};
      }
      pollfd wanted{.fd = socket.get(), .events = POLLIN};
      REQUIRE(::poll(&wanted, 1, patience_ms) == 1);
      std::array<std::uint8_t, 4096> block{};
      const ssize_t got = ::read(socket.get(), block.data(), block.size());
      if (got <= 0) return {};
      frames.feed({block.data(), static_cast<std::size_t>(got)});
    }
  }

  bool is_refused(std::uint64_t tag, std::string_view words) {
    const auto refusal = hear(tag).as<msg::Failure>();
    return refusal && refusal->message.find(words) != std::string::npos;
  }

  Descriptor socket;
  FrameReader frames;
};

/// Connects as another user, which only root can.
Visitor visitor_as(uid_t user, const Counter& counter) {
  REQUIRE(::chmod(counter.folder.root.c_str(), 0755) == 0);
  REQUIRE(::chmod(counter.folder.socket().c_str(), 0666) == 0);
  // The bare call changes this thread alone, so the gateway stays what it is.
  REQUIRE(::syscall(SYS_setresuid, -1, user, -1) == 0);
  Visitor visitor(counter);
  REQUIRE(::syscall(SYS_setresuid, -1, 0, -1) == 0);
  return visitor;
}

bool can_be_others() {
  if (::geteuid() != 0) MESSAGE("skipped: only root can connect as another user");
  return ::geteuid() == 0;
}

msg::Ask as_passed_on(Visitor& visitor) {
  visitor.ask(1, msg::StatusQuery{});
  return visitor.hear(1).as<msg::Ask>().value();
}

TEST_CASE("a client that speaks a newer protocol is told so, and its request goes nowhere") {
  const Counter counter;
  Visitor visitor(counter);
  for (const std::uint64_t version : {socket_protocol + 1, socket_protocol}) {
    Bytes frame;
    append_frame(frame, {.from = local(Role::client, version),
                         .tag = 1,
                         .payload = msg::Ask{.kind = kind_of<msg::StatusQuery>}});
    REQUIRE(write_all(visitor.socket.get(), frame));
    CHECK(visitor.is_refused(
              1, "speaks version 2 of the socket's protocol, and the member version 1") ==
          (version > socket_protocol));
  }
}

TEST_CASE("the kernel says who is asking, whatever the client says") {
  const Counter counter;
  Visitor own(counter);
  CHECK(as_passed_on(own).user == own_user_name());
  CHECK(as_passed_on(own).runs_member);
  if (!can_be_others()) return;
  Visitor nameless = visitor_as(3'999'999, counter);
  CHECK(as_passed_on(nameless).user == "3999999");
  CHECK(!as_passed_on(nameless).runs_member);
}

msg::AskFor for_user(uid_t uid, const std::string& user, const Payload& request) {
  return {.uid = uid, .user = user, .kind = request.kind(), .body = request.copy()};
}

TEST_CASE("only whoever runs the member may ask for another, and then only to read") {
  const Counter counter;
  Visitor own(counter);
  own.ask(1, for_user(::geteuid(), "", msg::StatusQuery{}));
  CHECK(own.is_refused(1, "must name the user"));
  own.ask(2, for_user(::geteuid(), "ann", msg::StopMember{}));
  CHECK(own.is_refused(2, "cannot be made for another"));
  own.ask(3, for_user(::geteuid(), "ann", msg::WebPassQuery{.ttl_ms = 1}));
  CHECK(own.is_refused(3, "cannot read the request"));
  if (!can_be_others()) return;
  own.ask(4, for_user(4001, "ann", msg::StatusQuery{}));
  const msg::Ask passed = own.hear(4).as<msg::Ask>().value();
  CHECK(passed.user == "ann");
  CHECK(!passed.runs_member);
  Visitor other = visitor_as(4002, counter);
  other.ask(5, for_user(0, "root", msg::StatusQuery{}));
  CHECK(other.is_refused(5, "may ask for another"));
}

TEST_CASE("a web token names whoever asked, and holds only whole, in time and under its secret") {
  const Bytes secret = new_web_secret();
  const Counter counter({.web_origin = "http://127.0.0.1:1", .web_secret = secret});
  Visitor own(counter);
  own.ask(1, msg::WebPassQuery{.ttl_ms = 1000});
  const msg::WebPass pass = own.hear(1).as<msg::WebPass>().value();
  const auto claims = verify_web_token(pass.token, secret, pass.expires_ms - 1);
  REQUIRE(claims);
  CHECK(claims->user == own_user_name());
  CHECK(claims->uid == ::geteuid());
  CHECK(!verify_web_token(pass.token, secret, pass.expires_ms));
  CHECK(!verify_web_token(pass.token, new_web_secret(), 0));
  for (std::size_t at = 0; at < pass.token.size(); ++at) {
    std::string changed = pass.token;
    changed[at] = changed[at] == '1' ? '2' : '1';
    CHECK(!verify_web_token(changed, secret, 0));
    CHECK(!verify_web_token(pass.token.substr(0, at), secret, 0));
  }
}

TEST_CASE("a name that is slow to come holds up nobody else, and is looked up once") {
  if (!can_be_others()) return;
  std::promise<void> answered;
  const auto lookups = std::make_shared<std::atomic<int>>(0);
  const auto slowly = [lookups, wait = answered.get_future().share()](uid_t /*uid*/) {
    ++*lookups;
    wait.wait();
    return Result<std::string>{std::string{"ann"}};
  };
  const Counter counter({.names = {.look_up = slowly}});
  Visitor ann = visitor_as(4001, counter);
  ann.ask(1, msg::StatusQuery{});
  Visitor root(counter);
  CHECK(as_passed_on(root).user == "root");
  answered.set_value();
  CHECK(ann.hear(1).as<msg::Ask>().value().user == "ann");
  Visitor again = visitor_as(4001, counter);
  CHECK(as_passed_on(again).user == "ann");
  CHECK(*lookups == 1);
}

TEST_CASE("one user's clients leave room for other users, and theirs for root") {
  if (!can_be_others()) return;
  const Counter counter({.max_clients = 3, .max_user_clients = 1, .kept_clients = 1});
  const Visitor first = visitor_as(4001, counter);
  Visitor second = visitor_as(4001, counter);
  second.ask(1, msg::Tick{});
  CHECK(second.is_refused(1, "one user may have 1 clients"));
  Visitor other = visitor_as(4002, counter);
  CHECK(!as_passed_on(other).runs_member);
  Visitor third = visitor_as(4003, counter);
  third.ask(1, msg::Tick{});
  CHECK(third.is_refused(1, "limit of 3 clients"));
  Visitor root(counter);
  CHECK(as_passed_on(root).runs_member);
}

TEST_CASE("two clients that use one tag each get their own answer") {
  const Counter counter;
  Visitor first(counter);
  Visitor second(counter);
  first.ask(7, msg::Tick{.serial = 1});
  second.ask(7, msg::Tick{.serial = 2});
  CHECK(second.hear(7).as<msg::Tick>() == msg::Tick{.serial = 2});
  CHECK(first.hear(7).as<msg::Tick>() == msg::Tick{.serial = 1});
}

TEST_CASE("past the limits on clients and on requests, the answer names the limit") {
  const Counter counter({.max_clients = 1, .max_requests = 1});
  Visitor first(counter);
  first.ask(1, msg::StopMember{});
  first.ask(2, msg::Tick{});
  CHECK(first.is_refused(2, "1 requests"));
  Visitor second(counter);
  second.ask(3, msg::Tick{});
  CHECK(second.is_refused(3, "1 clients"));
}

TEST_CASE("a client that sends an oversized frame is told so and disconnected") {
  const Counter counter;
  Visitor visitor(counter);
  REQUIRE(write_all(visitor.socket.get(), as_bytes("GET / HTTP/1.1\r\n")));
  CHECK(visitor.is_refused(0, "over the limit"));
  CHECK(visitor.hear(0).kind() == 0);
}

TEST_CASE("a client that never reads is disconnected") {
  const Counter counter({.max_unsent_bytes = 1});
  const Visitor visitor(counter);
  const Payload large = msg::Frame{.body = Bytes(std::size_t{4} << 20U)};
  visitor.ask(1, large);
  visitor.ask(2, msg::Tick{});
  pollfd wanted{.fd = visitor.socket.get(), .events = POLLRDHUP};
  CHECK(::poll(&wanted, 1, patience_ms) == 1);
}

TEST_CASE("a user who is neither the member's nor root is told why not") {
  constexpr uid_t nobody = 65534;
  const bool root = ::geteuid() == 0;
  const Counter counter({.owner = ::geteuid() + 1});
  REQUIRE(::chmod(counter.folder.root.c_str(), 0755) == 0);
  REQUIRE(::chmod(counter.folder.socket().c_str(), 0666) == 0);
  if (root) REQUIRE(::seteuid(nobody) == 0);
  const uid_t user = ::geteuid();
  Visitor visitor(counter);
  if (root) REQUIRE(::seteuid(0) == 0);
  visitor.ask(5, msg::Tick{});
  CHECK(visitor.is_refused(5, fmt::format("not user {}", user)));
}

}  // namespace
}  // namespace mesh::test
