// Real links on loopback, each on a threaded runtime, with a test in place of the other actors.
#pragma once

#include <doctest/doctest.h>

#include <condition_variable>
#include <list>
#include <mutex>

#include "base/runtime.hpp"
#include "net/link.hpp"

namespace mesh::test {

/// How long a test waits for something that should happen.
constexpr Duration link_patience = 30s;

/// Another member of the founder's fleet.
msg::Identity certify(const msg::Identity& founder, std::uint64_t id, const std::string& name);

class LinkedMember {
 public:
  explicit LinkedMember(msg::Identity identity, const LinkSettings& settings = {},
                        std::uint16_t port = 0);

  MemberId id() const { return home_->identity.member; }
  const std::string& address() const { return home_->address; }
  msg::Peer record() const;

  void tell_link(Payload payload, std::uint64_t tag = 0) const;
  void list(std::vector<msg::Peer> peers) const;
  /// Sends a Tick with this serial to the other member's desk.
  void send(MemberId to, std::uint64_t serial, bool bulk = false) const;
  void post(Envelope mail) const { site_->post(std::move(mail)); }
  /// Starts another actor whose mail the test can await.
  void start(Role role) const { site_->start(local(role), msg::Start{}); }
  /// Ends the link and starts another, as a supervisor would.
  void restart_link();

  /// Waits for the oldest mail of a type to the roster or the desk. The reason for which the member
  /// is displaced comes as a Failure, whose tag is 1 if its folder has proved to be a copy.
  template <Message T>
  Envelope await_mail() {
    auto mail = take(kind_of<T>, link_patience);
    REQUIRE_MESSAGE(mail.has_value(), "expected ", std::string{T::GetFullyQualifiedName()});
    return mail.value_or(Envelope{});
  }

  template <Message T>
  T await() {
    return await_mail<T>().payload.template as<T>().value_or(T{});
  }

  std::optional<Envelope> take(Kind kind, Duration wait = {});
  void deliver(const Envelope& mail);

 private:
  std::mutex mutex_;
  std::condition_variable arrived_;
  std::list<Envelope> inbox_;
  std::shared_ptr<LinkHome> home_ = std::make_shared<LinkHome>();
  std::unique_ptr<Runtime> runtime_ = Runtime::threaded(1);
  std::shared_ptr<Site> site_;
};

/// A blocking connection to a link, for saying what no link would.
class RawCaller {
 public:
  explicit RawCaller(const std::string& address);

  void write(ByteView bytes) const;
  void secure(const msg::Identity& identity);
  void secure(const TlsContext& context);
  void write_securely(ByteView plain);
  /// False once the link has closed the connection.
  bool try_writing_securely(ByteView plain);
  void say(Envelope mail);
  /// The next frame's payload; an empty one once the link has closed the connection.
  Payload hear();
  /// Reads until the link closes the connection.
  bool is_closed();

 private:
  bool read();

  Descriptor socket_;
  std::optional<TlsContext> context_;
  std::optional<TlsSession> session_;
  FrameReader frames_;
};

msg::LinkHello hello_of(const msg::Identity& identity, std::uint64_t serial = 1);

}  // namespace mesh::test
