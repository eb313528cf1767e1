// The plain class inside every actor: it takes a message and the time, and returns effects.
#pragma once

#include <cstdint>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "base/envelope.hpp"
#include "base/time.hpp"

namespace mesh {

namespace effect {

struct Send {
  Envelope envelope;
};
struct Timer {
  Duration delay;
  Payload payload;
  std::uint64_t cause = 0;
};
struct Spawn {
  Address child;
  Payload first;
  std::uint64_t cause = 0;
};
struct Watch {
  Address other;
};
struct Stop {
  Address other;
};
struct Exit {
  std::string failure;
};

}  // namespace effect

using Effect = std::variant<effect::Send, effect::Timer, effect::Spawn, effect::Watch, effect::Stop,
                            effect::Exit>;

/// One step of an actor: what it may know of the world, and the effects that it asks for. They
/// take place in order, after the step.
class Context {
 public:
  Context(Address self, Instant now, std::uint64_t wall_ms, Asker asker = {})
      : self_(self), now_(now), wall_ms_(wall_ms), asker_(asker) {}

  /// Names this member.
  const Address& self() const { return self_; }
  Instant now() const { return now_; }
  /// Milliseconds since 1970. It may jump, so it is for records and never for timeouts.
  std::uint64_t wall_ms() const { return wall_ms_; }
  /// The sender and the tag of the message in hand.
  const Asker& asker() const { return asker_; }
  const Address& sender() const { return asker_.address; }
  std::uint64_t tag() const { return asker_.tag; }

  /// Mail for an actor that does not exist is dropped.
  void send(Address to, Payload payload, std::uint64_t tag = 0) {
    post({self_, to, tag, std::move(payload)});
  }
  void send_bulk(Address to, Payload payload, std::uint64_t tag = 0) {
    post({self_, to, tag, std::move(payload), true});
  }
  void answer(const Asker& asker, Payload payload) {
    send(asker.address, std::move(payload), asker.tag);
  }
  void reply(Payload payload) { answer(asker_, std::move(payload)); }
  /// Passes a request to a local actor, whose reply goes straight to the asker.
  void forward(const Asker& asker, Address to, Payload payload) {
    post({asker.address, to, asker.tag, std::move(payload)});
  }
  void post(Envelope envelope) { effects_.emplace_back(effect::Send{std::move(envelope)}); }

  /// A message to itself, later. Timers cannot be cancelled: ignore one that is no longer wanted.
  /// With no delay it queues behind the mail that is already waiting, which makes for batching.
  void after(Duration delay, Payload payload) {
    effects_.emplace_back(effect::Timer{delay, std::move(payload)});
  }

  /// Starts a local child, which gets `first` before any other mail and stops when this actor
  /// does. Its end arrives as msg::Exited.
  void spawn(Address child, Payload first) {
    effects_.emplace_back(effect::Spawn{child, std::move(first)});
  }
  /// Asks for msg::Exited when a local actor ends; at once if it does not exist.
  void watch(Address other) { effects_.emplace_back(effect::Watch{other}); }
  /// Ends a local actor, after the mail that it already has.
  void stop(Address other) { effects_.emplace_back(effect::Stop{other}); }
  void exit(std::string failure = {}) { effects_.emplace_back(effect::Exit{std::move(failure)}); }

  std::vector<Effect>& effects() { return effects_; }

 private:
  Address self_;
  Instant now_;
  std::uint64_t wall_ms_;
  Asker asker_;
  std::vector<Effect> effects_;
};

/// Unless it is one of the few that face the outside world, an actor has no clock, thread, socket
/// or unseeded randomness, and takes all that it needs from messages. One that throws exits with
/// that failure.
class Actor {
 public:
  Actor() = default;
  Actor(const Actor&) = delete;
  Actor& operator=(const Actor&) = delete;
  virtual ~Actor() = default;

  virtual void receive(const Envelope& envelope, Context& context) = 0;

  /// Shows all its state, for the trace and the shell. False for one that faces the outside world,
  /// which cannot be replayed.
  virtual bool show_state(Archive& /*archive*/) { return false; }

  /// An actor that waits for the disk says so, and gets a thread of its own.
  virtual bool blocks() const { return false; }
};

}  // namespace mesh
