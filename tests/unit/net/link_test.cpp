// Mail, loss and refusal between real links.
#include <fcntl.h>
#include <unistd.h>

#include <algorithm>

#include "base/files.hpp"
#include "base/log.hpp"
#include "loopback.hpp"
#include "support/scratch.hpp"

namespace mesh::test::link_test {

constexpr MemberId ann_id{1};
constexpr MemberId bob_id{2};

bool mentions(const std::string& text, std::initializer_list<std::string> words) {
  return std::all_of(words.begin(), words.end(),
                     [&](const std::string& word) { return text.find(word) != std::string::npos; });
}

msg::Identity restarted(msg::Identity identity, std::uint64_t incarnation) {
  identity.incarnation = incarnation;
  return identity;
}

/// Ann and Bob, who know of each other and have not spoken yet.
struct Pair {
  explicit Pair(const LinkSettings& settings = {})
      : ann(ann_identity, settings), bob(std::make_unique<LinkedMember>(bob_identity)) {
    ann.list(records);
    bob->list(records);
  }

  void connect() {
    bob->send(ann_id, 0);
    ann.await<msg::Tick>();
    ann.await<msg::PeerConnected>();
  }

  msg::Identity ann_identity = found_fleet("ann");
  msg::Identity bob_identity = certify(ann_identity, 2, "bob");
  LinkedMember ann;
  std::unique_ptr<LinkedMember> bob;
  std::vector<msg::Peer> records{ann.record(), bob->record()};
};

/// Ann, and a caller that holds Bob's certificate.
struct Call {
  explicit Call(const LinkSettings& settings = {}) : ann(ann_identity, settings) {}

  void open() {
    caller.secure(bob);
    caller.say({.payload = hello_of(bob, 5)});
    REQUIRE(caller.hear().is<msg::LinkHello>());
    ann.await<msg::PeerConnected>();
  }

  std::string refusal_of(const msg::Identity& identity, const msg::LinkHello& hello) {
    caller.secure(identity);
    caller.say({.payload = hello});
    const auto refusal = caller.hear().as<msg::LinkRefusal>();
    CHECK(caller.is_closed());
    CHECK(!ann.take(kind_of<msg::PeerConnected>));
    return refusal.value_or(msg::LinkRefusal{}).message;
  }

  msg::Identity ann_identity = found_fleet("ann");
  msg::Identity bob = certify(ann_identity, 2, "bob");
  LinkedMember ann;
  RawCaller caller{ann.address()};
};

TEST_CASE_FIXTURE(Pair, "a link that is asked for round trips times a ping to each peer") {
  const auto ask = [&] {
    ann.tell_link(msg::RoundTripsQuery{});
    return ann.await<msg::RoundTrips>().peers;
  };
  connect();
  CHECK(ask().empty());
  // The second of these messages follows the pong.
  ann.send(bob_id, 1);
  bob->await<msg::Tick>();
  bob->send(ann_id, 2);
  ann.await<msg::Tick>();
  const auto trips = ask();
  REQUIRE(trips.size() == 1);
  CHECK(trips[0].peer() == bob_id);
  CHECK(trips[0].us() > 0);
}

TEST_CASE("mail arrives with its addresses, its tag and its lane, and names the certified sender") {
  Pair pair;
  const msg::Frame large{.body = Bytes(std::size_t{5} << 20U, 7)};
  for (const bool bulk : {false, true}) {
    pair.ann.post(
        {remote(MemberId{9}, Role::lease, 4), remote(bob_id, Role::desk), 77, large, bulk});
    const Envelope mail = pair.bob->await_mail<msg::Frame>();
    CHECK(mail.from == remote(ann_id, Role::lease, 4));
    CHECK(mail.tag == 77);
    CHECK(mail.bulk == bulk);
    CHECK((mail.payload.as<msg::Frame>() == large));
  }
  CHECK(pair.ann.await<msg::PeerConnected>() ==
        msg::PeerConnected{.member = bob_id, .incarnation = 1});
  CHECK(pair.bob->await<msg::PeerConnected>().member == ann_id);
}

TEST_CASE("two members that dial each other at once lose nothing and keep the order") {
  constexpr std::uint64_t count = 200;
  for (int round = 0; round < 20; ++round) {
    Pair pair;
    for (std::uint64_t serial = 0; serial < count; ++serial) {
      pair.ann.send(bob_id, serial);
      pair.bob->send(ann_id, serial);
    }
    for (std::uint64_t serial = 0; serial < count; ++serial) {
      REQUIRE(pair.ann.await<msg::Tick>().serial == serial);
      REQUIRE(pair.bob->await<msg::Tick>().serial == serial);
    }
  }
}

TEST_CASE("a member that ends is reported with no mail sent, and is found when it returns") {
  Pair pair;
  pair.connect();
  const std::uint16_t port = parse_endpoint(pair.bob->address())->port;
  pair.bob.reset();
  CHECK(pair.ann.await<msg::PeerRefused>().member == bob_id);

  LinkedMember again(restarted(pair.bob_identity, 2), {}, port);
  again.list(pair.records);
  CHECK(pair.ann.await<msg::PeerConnected>().incarnation == 2);
}

TEST_CASE("a member that returns on a new address is the same member") {
  Pair pair;
  pair.connect();
  pair.bob.reset();
  LinkedMember moved(restarted(pair.bob_identity, 2));
  moved.list(pair.records);
  moved.send(ann_id, 1);
  CHECK(pair.ann.await_mail<msg::Tick>().from.member == bob_id);

  // The bulk connection is a new dial, which must go where the hello said.
  pair.ann.list(pair.records);
  pair.ann.send(bob_id, 2, true);
  CHECK(moved.await<msg::Tick>().serial == 2);
}

TEST_CASE("a link that is started again listens on the same port and knows its peers") {
  Pair pair;
  pair.connect();
  pair.ann.restart_link();
  pair.ann.await<msg::PeerConnected>();
  pair.ann.send(bob_id, 1, true);
  CHECK(pair.bob->await<msg::Tick>().serial == 1);
  CHECK(!pair.bob->take(kind_of<msg::PeerRefused>));
}

TEST_CASE("another fleet at a member's address means that the member is not there") {
  Pair pair;
  const LinkedMember stranger(found_fleet("eve"));
  pair.records[1].address = stranger.address();
  pair.ann.list(pair.records);
  pair.ann.send(bob_id, 1);
  CHECK(pair.ann.await<msg::PeerRefused>().member == bob_id);
}

TEST_CASE("a copy of a running member is refused by name, and the original keeps its place") {
  Pair pair({.duplicate_timeout = link_patience});
  pair.connect();
  LinkedMember copy(restarted(pair.bob_identity, 2));
  copy.list(pair.records);
  copy.send(ann_id, 666);
  const Envelope end = copy.await_mail<msg::Failure>();
  CHECK(mentions(end.payload.as<msg::Failure>().value().message,
                 {"ann", "bob is already running", pair.bob->address()}));
  CHECK(end.tag == 1);
  pair.bob->send(ann_id, 1);
  CHECK(pair.ann.await<msg::Tick>().serial == 1);
}

TEST_CASE("an older incarnation than one that was seen is refused") {
  Pair pair;
  pair.bob = std::make_unique<LinkedMember>(restarted(pair.bob_identity, 5));
  pair.bob->list(pair.records);
  pair.connect();
  pair.bob = std::make_unique<LinkedMember>(restarted(pair.bob_identity, 3));
  pair.bob->list(pair.records);
  pair.bob->send(ann_id, 1);
  const Envelope end = pair.bob->await_mail<msg::Failure>();
  CHECK(mentions(end.payload.as<msg::Failure>().value().message, {"ann", "bob", "incarnation 5"}));
  // The register does not have that incarnation, so it may have been the copy.
  CHECK(end.tag == 0);
}

TEST_CASE("a new process is a copy if the register has its incarnation or a later one") {
  for (const std::uint64_t committed : {1, 2}) {
    for (const bool dials : {true, false}) {
      Pair pair;
      pair.records[1].incarnation = committed;
      pair.ann.list(pair.records);
      pair.ann.tell_link(msg::InviteQuery{});
      pair.ann.await<msg::Invitation>();
      if (dials) {
        pair.bob->send(ann_id, 1);
      } else {
        pair.ann.send(bob_id, 1);
      }
      CHECK(pair.bob->await_mail<msg::Failure>().tag == 1);
      CHECK(!pair.ann.take(kind_of<msg::PeerConnected>));
    }
  }
}

TEST_CASE("the process whose incarnation is committed is accepted by a link that is new to it") {
  Pair pair;
  pair.connect();
  pair.records[1].incarnation = 1;
  pair.ann.list(pair.records);
  pair.ann.tell_link(msg::InviteQuery{});
  pair.ann.await<msg::Invitation>();
  pair.ann.restart_link();
  CHECK(pair.ann.await<msg::PeerConnected>().incarnation == 1);
  CHECK(!pair.bob->take(kind_of<msg::Failure>));
}

TEST_CASE("a new incarnation replaces a connection whose process no longer answers") {
  Call call;
  call.open();
  LinkedMember again(restarted(call.bob, 2));
  again.list({call.ann.record(), again.record()});
  again.send(ann_id, 1);
  CHECK(call.ann.await<msg::PeerConnected>().incarnation == 2);
  CHECK(call.caller.is_closed());
}

TEST_CASE("a hello that was overtaken does not replace the connection, and a later one does") {
  Call call;
  call.open();
  RawCaller late(call.ann.address());
  late.secure(call.bob);
  late.say({.payload = hello_of(call.bob, 4)});
  CHECK(late.is_closed());
  call.caller.say({.to = local(Role::desk), .payload = msg::Tick{.serial = 1}});
  CHECK(call.ann.await<msg::Tick>().serial == 1);

  RawCaller newer(call.ann.address());
  newer.secure(call.bob);
  newer.say({.payload = hello_of(call.bob, 6)});
  CHECK(newer.hear().is<msg::LinkHello>());
  CHECK(call.caller.is_closed());
}

TEST_CASE("a peer of another protocol version is refused, with both sides named") {
  Call call;
  msg::LinkHello hello = hello_of(call.bob);
  hello.oldest_version = 7;
  hello.newest_version = 9;
  CHECK(mentions(call.refusal_of(call.bob, hello), {"ann", "bob", "versions 7 to 9", "version 1"}));
}

TEST_CASE("a peer of another fleet is refused, with both sides named") {
  Call call;
  const msg::Identity eve = certify(found_fleet("founder"), 2, "eve");
  msg::LinkHello hello = hello_of(eve);
  hello.fleet = call.ann_identity.fleet;
  CHECK(mentions(call.refusal_of(eve, hello), {"ann", "eve", eve.fleet, call.ann_identity.fleet}));
}

TEST_CASE("a certificate whose key is not the listed one is refused") {
  Call call;
  call.ann.list({call.ann.record(), {.member = bob_id, .name = "bob", .key = "another"}});
  call.ann.tell_link(msg::InviteQuery{});
  call.ann.await<msg::Invitation>();
  CHECK(mentions(call.refusal_of(call.bob, hello_of(call.bob)), {"bob", "register"}));
}

TEST_CASE("what is not the protocol is closed") {
  Call call({.handshake_timeout = 1h});
  SUBCASE("an HTTP request") {
    call.caller.write(as_bytes("GET / HTTP/1.1\r\nHost: localhost\r\n\r\n"));
  }
  SUBCASE("a large frame before the hello") {
    call.caller.secure(call.bob);
    call.caller.write_securely(Bytes{0, 0, 1, 0});
  }
  SUBCASE("mail before the hello") {
    call.caller.secure(call.bob);
    call.caller.say({.to = local(Role::desk), .payload = msg::Tick{}});
  }
  SUBCASE("a frame of a gigabyte") {
    call.open();
    call.caller.write_securely(Bytes{0, 0, 0, 64});
  }
  CHECK(call.caller.is_closed());
  CHECK(!call.ann.take(kind_of<msg::Tick>));
}

TEST_CASE("half a handshake is closed at the deadline") {
  Call call({.sweep = 10ms, .handshake_timeout = 50ms});
  call.caller.write(Bytes{0x16, 3, 1, 1, 0, 1});
  CHECK(call.caller.is_closed());
}

TEST_CASE("the oldest half-open connection makes room for a member") {
  Pair pair({.handshake_timeout = 1h, .max_half_open = 2});
  RawCaller oldest(pair.ann.address());
  const RawCaller second(pair.ann.address());
  pair.connect();
  CHECK(oldest.is_closed());
}

TEST_CASE("a connection that carries mail one way and nothing back is closed") {
  Call call({.sweep = 10ms, .handshake_timeout = 1h, .silence_timeout = 50ms});
  call.open();
  call.ann.send(bob_id, 1);
  CHECK(call.caller.hear().is<msg::Tick>());
  CHECK(call.caller.is_closed());
}

TEST_CASE("a member with nothing to say still shows that it hears") {
  Call call({.sweep = 10ms, .handshake_timeout = 1h});
  call.open();
  call.caller.say({.to = local(Role::desk), .payload = msg::Tick{}});
  CHECK(call.caller.hear().is<msg::LinkPong>());
}

TEST_CASE("a peer that stops reading is disconnected at the limit of unsent bytes") {
  Call call({.silence_timeout = 1h, .max_unsent_bytes = std::size_t{2} << 20U});
  call.open();
  const Payload large = msg::Frame{.body = Bytes(std::size_t{1} << 20U)};
  for (int i = 0; i < 48; ++i) call.ann.post({.to = remote(bob_id, Role::desk), .payload = large});
  call.ann.tell_link(msg::InviteQuery{});
  call.ann.await<msg::Invitation>();
  CHECK(call.caller.is_closed());
}

TEST_CASE("a peer that pings and never reads is disconnected at the limit of unsent bytes") {
  Call call({.silence_timeout = 1h, .max_unsent_bytes = std::size_t{64} << 10U});
  call.open();
  Bytes pings;
  for (int i = 0; i < 1000; ++i) {
    append_frame(pings, {.to = local(Role::link), .payload = msg::LinkPing{.serial = 1}});
  }
  // Far more than the kernel's buffers hold.
  bool open = true;
  for (int i = 0; i < 1000 && open; ++i) open = call.caller.try_writing_securely(pings);
  CHECK(!open);
}

/// Turns the log on, into a file.
class CapturedLog {
 public:
  CapturedLog() {
    const Descriptor file(::open(path_.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0600));
    ::dup2(file.get(), STDERR_FILENO);
    log::set_level(log::Level::warning);
  }
  CapturedLog(const CapturedLog&) = delete;
  CapturedLog& operator=(const CapturedLog&) = delete;
  ~CapturedLog() {
    log::set_level(log::Level::off);
    ::dup2(original_.get(), STDERR_FILENO);
  }

  std::string text() const { return *read_file(path_, std::size_t{1} << 20U); }

 private:
  Scratch scratch_;
  std::string path_ = scratch_ / "log";
  Descriptor original_{::dup(STDERR_FILENO)};
};

TEST_CASE("what a stranger says is logged as a stranger's, on one line, and only so often") {
  const CapturedLog captured;
  Call call({.max_warnings = 3, .warning_period = 1h});
  const msg::Identity eve = found_fleet("eve");
  for (int i = 0; i < 8; ++i) {
    RawCaller caller(call.ann.address());
    caller.secure(eve);
    caller.say({.payload = msg::LinkRefusal{.message = fmt::format("news\n{}", i)}});
    REQUIRE(caller.is_closed());
  }
  const std::string text = captured.text();
  CHECK(mentions(text, {"a stranger at 127.0.0.1 says: news?0", "more are left out"}));
  CHECK(std::count(text.begin(), text.end(), '\n') == 4);

  call.caller.secure(call.bob);
  call.caller.say({.payload = msg::LinkRefusal{.message = "no"}});
  REQUIRE(call.caller.is_closed());
  CHECK(mentions(captured.text(), {"bob says: no"}));
}

}  // namespace mesh::test::link_test
