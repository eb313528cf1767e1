// The members and callers that link tests are made of.
#include "loopback.hpp"

#include <poll.h>
#include <sys/socket.h>

#include <algorithm>

namespace mesh::test {
namespace {

class Recorder final : public Actor {
 public:
  explicit Recorder(LinkedMember& member) : member_(member) {}

  void receive(const Envelope& mail, Context& context) override {
    if (context.self().role == Role::node && mail.payload.is<msg::StopMember>()) {
      context.stop(local(Role::link));
    } else if (context.self().role == Role::node) {
      // Its first message, and each exit of its link.
      context.spawn(local(Role::link), msg::Start{});
      context.send(local(Role::desk), msg::Done{});
    } else {
      member_.deliver(mail);
    }
  }

 private:
  LinkedMember& member_;
};

}  // namespace

msg::Identity certify(const msg::Identity& founder, std::uint64_t id, const std::string& name) {
  const Credentials fleet = credentials_of(founder).value();
  const PrivateKey key = PrivateKey::generate();
  msg::Identity identity = founder;
  identity.member = MemberId{id};
  identity.name = name;
  identity.key = key.secret();
  identity.certificate = fleet.authority
                             .issue(fleet.authority_key.value(), Certificate::for_joiner(key),
                                    {founder.fleet, identity.member, name})
                             .der();
  return identity;
}

LinkedMember::LinkedMember(msg::Identity identity, const LinkSettings& settings,
                           std::uint16_t port) {
  auto listener = listen_at({"127.0.0.1", port});
  REQUIRE(listener);
  home_->identity = std::move(identity);
  home_->identity.incarnation = std::max<std::uint64_t>(home_->identity.incarnation, 1);
  home_->address = local_endpoint(listener->get()).text();
  home_->listener = std::move(*listener);
  home_->on_displaced = [this](const std::string& why, bool is_copy) {
    deliver({.tag = is_copy ? 1U : 0U, .payload = failure("{}", why)});
  };
  site_ = runtime_->add_site(id(), [this, settings](const Address& at) -> std::unique_ptr<Actor> {
    if (at.role == Role::link) return std::make_unique<Link>(home_, settings);
    return std::make_unique<Recorder>(*this);
  });
  for (const Role role : {Role::roster, Role::desk, Role::node}) {
    site_->start(local(role), msg::Start{});
  }
  await<msg::Done>();
}

msg::Peer LinkedMember::record() const {
  return {.member = id(),
          .name = home_->identity.name,
          .address = address(),
          .key = PrivateKey::parse(home_->identity.key).value().fingerprint()};
}

void LinkedMember::tell_link(Payload payload, std::uint64_t tag) const {
  post({remote(id(), Role::desk), local(Role::link), tag, std::move(payload)});
}

void LinkedMember::list(std::vector<msg::Peer> peers) const {
  tell_link(msg::LinkPeers{.peers = std::move(peers)});
}

void LinkedMember::send(MemberId to, std::uint64_t serial, bool bulk) const {
  post({remote(id(), Role::desk), remote(to, Role::desk), 0, msg::Tick{.serial = serial}, bulk});
}

void LinkedMember::restart_link() {
  post({.to = local(Role::node), .payload = msg::StopMember{}});
  await<msg::Done>();
}

void LinkedMember::deliver(const Envelope& mail) {
  const std::lock_guard lock(mutex_);
  inbox_.push_back(mail);
  arrived_.notify_all();
}

std::optional<Envelope> LinkedMember::take(Kind kind, Duration wait) {
  std::unique_lock lock(mutex_);
  auto found = inbox_.end();
  const bool there = arrived_.wait_for(lock, wait, [&] {
    found = std::find_if(inbox_.begin(), inbox_.end(),
                         [&](const Envelope& mail) { return mail.payload.kind() == kind; });
    return found != inbox_.end();
  });
  if (!there) return std::nullopt;
  Envelope mail = std::move(*found);
  inbox_.erase(found);
  return mail;
}

RawCaller::RawCaller(const std::string& address)
    : socket_(dial_and_wait(address, link_patience).socket) {
  REQUIRE(socket_);
}

void RawCaller::write(ByteView bytes) const {
  REQUIRE(::send(socket_.get(), bytes.data(), bytes.size(), MSG_NOSIGNAL) == std::ssize(bytes));
}

void RawCaller::secure(const msg::Identity& identity) {
  const Credentials own = credentials_of(identity).value();
  secure(TlsContext(own.key, own.certificate, own.authority));
}

void RawCaller::secure(const TlsContext& context) {
  TlsSession& session = session_.emplace(context_.emplace(context), TlsSession::Side::dialler);
  while (!session.established()) {
    write(session.take_output());
    REQUIRE(read());
  }
  write(session.take_output());
}

void RawCaller::write_securely(ByteView plain) {
  REQUIRE(session_.value().send(plain));
  write(session_.value().take_output());
}

bool RawCaller::try_writing_securely(ByteView plain) {
  REQUIRE(session_.value().send(plain));
  const Bytes bytes = session_.value().take_output();
  for (ByteView rest = bytes; !rest.empty();) {
    pollfd wanted{.fd = socket_.get(), .events = POLLOUT};
    REQUIRE(::poll(&wanted, 1, static_cast<int>(to_ms(link_patience))) == 1);
    const ssize_t sent = ::send(socket_.get(), rest.data(), rest.size(), MSG_NOSIGNAL);
    if (sent < 0) return false;
    rest = rest.subspan(static_cast<std::size_t>(sent));
  }
  return true;
}

void RawCaller::say(Envelope mail) {
  if (mail.to.role == Role::none) mail.to.role = Role::link;
  Bytes frame;
  append_frame(frame, mail);
  write_securely(frame);
}

bool RawCaller::read() {
  pollfd wanted{.fd = socket_.get(), .events = POLLIN};
  REQUIRE(::poll(&wanted, 1, static_cast<int>(to_ms(link_patience))) == 1);
  std::array<std::uint8_t, 16384> block{};
  const ssize_t got = ::recv(socket_.get(), block.data(), block.size(), 0);
  if (got <= 0) return false;
  return !session_ || session_->receive({block.data(), static_cast<std::size_t>(got)}, frames_);
}

Payload RawCaller::hear() {
  do {
    const auto next = frames_.next();
    REQUIRE(next);
    if (const std::optional<Envelope>& mail = *next) return mail->payload;
  } while (read());
  return {};
}

bool RawCaller::is_closed() {
  const Instant deadline = std::chrono::steady_clock::now() + link_patience;
  while (read()) {
    if (std::chrono::steady_clock::now() > deadline) return false;
  }
  return true;
}

msg::LinkHello hello_of(const msg::Identity& identity, std::uint64_t serial) {
  return {.magic = protocol_magic,
          .oldest_version = ProtocolRange{}.oldest,
          .newest_version = ProtocolRange{}.newest,
          .fleet = identity.fleet,
          .name = identity.name,
          .incarnation = 1,
          .process = 1,
          .serial = serial};
}

}  // namespace mesh::test
