// Lifecycles, mail and sockets, on both runtimes.
#include "base/runtime.hpp"

#include <doctest/doctest.h>
#include <poll.h>
#include <sys/socket.h>

#include <array>
#include <future>
#include <map>
#include <numeric>
#include <stdexcept>

#include "base/relay.hpp"
#include "base/socket_actor.hpp"

namespace mesh {
namespace {

using Script = std::function<void(const Envelope&, Context&)>;

class Scripted final : public Actor {
 public:
  explicit Scripted(Script script) : script_(std::move(script)) {}
  void receive(const Envelope& envelope, Context& context) override { script_(envelope, context); }

 private:
  Script script_;
};

/// One member whose actors follow the script for their role.
struct Scene {
  std::map<Role, Script> scripts;
  std::unique_ptr<SteppedRuntime> runtime = SteppedRuntime::make();
  std::shared_ptr<Site> site = runtime->add_site(MemberId{1}, [this](const Address& address) {
    return std::make_unique<Scripted>(scripts.at(address.role));
  });

  void play() const {
    site->start(local(Role::node), msg::Start{});
    do {
      while (runtime->runnable() > 0) runtime->run_one(0);
    } while (runtime->fire_next_timer());
  }
};

TEST_CASE("a child that throws exits, its own children stop, and those who watch are told") {
  Scene scene;
  std::vector<msg::Exited> exits;
  scene.scripts[Role::node] = [&](const Envelope& mail, Context& context) {
    if (const auto exited = mail.payload.as<msg::Exited>()) exits.push_back(*exited);
    if (mail.payload.is<msg::Start>()) context.spawn(local(Role::leadership), msg::Start{});
    if (mail.payload.is<msg::Done>()) context.watch(local(Role::lease, 7));
  };
  scene.scripts[Role::leadership] = [](const Envelope& mail, Context& context) {
    if (mail.payload.is<msg::Tick>()) throw std::runtime_error("no luck");
    context.spawn(local(Role::lease, 7), msg::Start{});
    context.reply(msg::Done{});
    context.after(1h, msg::Tick{});
  };
  scene.scripts[Role::lease] = [](const Envelope&, Context&) {};
  scene.play();

  REQUIRE(exits.size() == 2);
  CHECK(exits[0] == msg::Exited{.role = Role::leadership, .failure = "no luck"});
  CHECK(exits[1] == msg::Exited{.role = Role::lease, .key = 7});
  CHECK(scene.runtime->now().time_since_epoch() >= 1h);
}

TEST_CASE("watching an actor that does not exist reports its exit at once") {
  Scene scene;
  bool told = false;
  scene.scripts[Role::node] = [&](const Envelope& mail, Context& context) {
    told = mail.payload.is<msg::Exited>();
    if (!told) context.watch(local(Role::member, 3));
  };
  scene.play();
  CHECK(told);
}

TEST_CASE("mail for another member goes to the link, with its addresses kept") {
  Scene scene;
  Envelope carried;
  scene.scripts[Role::node] = [](const Envelope&, Context& context) {
    context.spawn(local(Role::link), msg::Start{});
    context.send(remote(MemberId{2}, Role::desk), msg::Done{}, 9);
  };
  scene.scripts[Role::link] = [&](const Envelope& mail, Context&) { carried = mail; };
  scene.play();
  CHECK(carried.to == remote(MemberId{2}, Role::desk));
  CHECK(carried.from == remote(MemberId{1}, Role::node));
  CHECK(carried.tag == 9);
}

class ScriptedRelay final : public Relay {
 public:
  explicit ScriptedRelay(Script script) : script_(std::move(script)) {}
  void receive(const Envelope& envelope, Context& context) override { script_(envelope, context); }

 private:
  Script script_;
};

/// The tags that come back from an idle relay, which gets one more than `last` and ends at that.
std::vector<std::uint64_t> echoed_until_exit(std::uint64_t last) {
  std::vector<std::uint64_t> tags;
  const Script parent = [&](const Envelope& mail, Context& context) {
    if (mail.payload.is<msg::Start>()) {
      context.spawn(local(Role::service), msg::Start{});
    } else if (mail.payload.is<msg::Exited>()) {
      context.exit(mail.payload.as<msg::Exited>()->failure);
    } else if (mail.payload.is<msg::Tick>()) {
      for (std::uint64_t tag = 1; tag <= last + 1; ++tag) {
        context.send(local(Role::service), msg::Done{}, tag);
      }
    } else if (mail.tag == 0) {
      context.after({}, msg::Tick{});
    } else {
      tags.push_back(mail.tag);
    }
  };
  const Script child = [&](const Envelope& mail, Context& context) {
    context.reply(msg::Done{});
    if (mail.tag == last) context.exit("enough");
  };
  std::promise<std::string> ended;
  const auto runtime = Runtime::threaded(1);
  const auto site = runtime->add_site(MemberId{1}, [&](const Address& address) {
    return std::make_unique<ScriptedRelay>(address.role == Role::node ? parent : child);
  });
  site->start(local(Role::node), msg::Start{}, [&](const auto& why) { ended.set_value(why); });
  CHECK(ended.get_future().get() == "enough");
  return tags;
}

TEST_CASE("mail between relays keeps its order in a burst, and comes before the news of an end") {
  for (const std::uint64_t last : {3U, 1000U}) {
    std::vector<std::uint64_t> all(last);
    std::iota(all.begin(), all.end(), 1);
    CHECK((echoed_until_exit(last) == all));
  }
}

class Echo final : public SocketActor {
 public:
  explicit Echo(int socket) : socket_(socket) {}
  void receive(const Envelope& /*envelope*/, Context& /*context*/) override {
    sockets().adopt(std::move(socket_));
  }
  void on_data(Connection connection, ByteView bytes, Context& /*context*/) override {
    sockets().write(connection, bytes);
  }
  void on_closed(Connection /*connection*/, Context& context) override { context.exit("closed"); }

 private:
  Descriptor socket_;
};

TEST_CASE("a socket actor keeps its writes in order while the peer is not reading") {
  std::array<int, 2> pair{};
  REQUIRE(::socketpair(AF_UNIX, SOCK_STREAM, 0, pair.data()) == 0);
  Descriptor peer(pair[0]);
  std::promise<std::string> ended;
  const auto runtime = Runtime::threaded(1);
  runtime->add_site(MemberId{1}, [&](const Address&) { return std::make_unique<Echo>(pair[1]); })
      ->start(local(Role::link), msg::Start{}, [&](const auto& why) { ended.set_value(why); });

  Bytes sent(std::size_t{4} << 20U);
  for (std::size_t i = 0; i < sent.size(); ++i) sent[i] = static_cast<std::uint8_t>(i % 251);
  Bytes echoed(sent.size());
  REQUIRE(::send(peer.get(), sent.data(), sent.size(), 0) == std::ssize(sent));
  REQUIRE(::recv(peer.get(), echoed.data(), echoed.size(), MSG_WAITALL) == std::ssize(sent));
  CHECK((echoed == sent));
  peer.reset();
  CHECK(ended.get_future().get() == "closed");
}

class HastyCloser final : public SocketActor {
 public:
  explicit HastyCloser(int socket) : socket_(socket) {}
  void receive(const Envelope& /*envelope*/, Context& /*context*/) override {
    sockets().close(sockets().adopt(std::move(socket_)));
  }
  void on_data(Connection /*connection*/, ByteView /*bytes*/, Context& /*context*/) override {}
  void on_closed(Connection /*connection*/, Context& /*context*/) override {}

 private:
  Descriptor socket_;
};

TEST_CASE("a socket that is closed in the step that adopted it does not stay open") {
  std::array<int, 2> pair{};
  REQUIRE(::socketpair(AF_UNIX, SOCK_STREAM, 0, pair.data()) == 0);
  const Descriptor peer(pair[0]);
  const auto runtime = Runtime::threaded(1);
  runtime
      ->add_site(MemberId{1},
                 [&](const Address&) { return std::make_unique<HastyCloser>(pair[1]); })
      ->start(local(Role::link), msg::Start{});

  // A socket that is only shut down for writing gives its peer no POLLHUP.
  pollfd end{.fd = peer.get()};
  REQUIRE(::poll(&end, 1, 30'000) == 1);
  CHECK((end.revents & POLLHUP) != 0);
}

}  // namespace
}  // namespace mesh
