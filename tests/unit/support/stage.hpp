// Drives one plain class by hand: give it messages and time, then consume what it asked for.
#pragma once

#include <doctest/doctest.h>

#include <list>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/actor.hpp"

namespace mesh::test {

template <Message T>
struct Sent {
  Address to;
  std::uint64_t tag = 0;
  T message;

  const T* operator->() const { return &message; }
};

class Stage {
 public:
  /// The wall clock when a stage starts.
  static constexpr std::uint64_t start_wall_ms = 1'000'000'000'000;

  Stage(Actor& actor, Address self, Duration since_boot = 1h)
      : actor_(actor), self_(self), started_(since_boot), now_(started_) {}

  void give(const Payload& payload, Address from = {}, std::uint64_t tag = 0);
  /// Moves time on, firing the timers that fall due. With no time it fires those with no delay.
  void pass(Duration time = {});
  Instant now() const { return now_; }

  /// Consumes the oldest message of a type that was sent, or given to a new child.
  template <Message T>
  std::optional<Sent<T>> maybe() {
    const auto envelope = take_kind(kind_of<T>);
    if (!envelope) return std::nullopt;
    return Sent<T>{envelope->to, envelope->tag, envelope->payload.template as<T>().value()};
  }

  template <Message T>
  Sent<T> take() {
    auto sent = maybe<T>();
    REQUIRE_MESSAGE(sent.has_value(), "expected ", std::string{T::GetFullyQualifiedName()});
    return std::move(*sent);
  }

  template <Message T>
  std::vector<Sent<T>> take_all() {
    std::vector<Sent<T>> all;
    while (auto sent = maybe<T>()) all.push_back(std::move(*sent));
    return all;
  }

  template <Message T>
  bool none() {
    return !maybe<T>();
  }

  /// By so much the wall clock is wrong.
  Duration wall_ahead{};
  /// What has not been consumed.
  std::list<Envelope> outbox;
  std::vector<Address> spawned;
  std::vector<Address> watched;
  std::vector<Address> stopped;
  /// Set once the actor has exited; empty after an ordinary end.
  std::optional<std::string> exit;

 private:
  std::optional<Envelope> take_kind(Kind kind);

  Actor& actor_;
  Address self_;
  Instant started_;
  Instant now_;
  std::multimap<Instant, Payload> timers_;
};

}  // namespace mesh::test
