// Runs actors: on threads and in real time, or step by step in virtual time.
#pragma once

#include <cstddef>
#include <functional>
#include <memory>

#include "base/actor.hpp"
#include "base/tap.hpp"

namespace mesh {

/// Makes the class for an address. It is called from any thread.
using ActorFactory = std::function<std::unique_ptr<Actor>(const Address&)>;

/// One running actor, as seen from outside.
struct Census {
  Address address;
  /// Its role is none for the root.
  Address parent;
  std::uint64_t mailbox = 0;
  /// Messages and events on sockets, and the time that they took.
  std::uint64_t handled = 0;
  Duration busy{};
};

/// The actors of one member. Mail for another member goes to its `link` actor, unchanged.
class Site {
 public:
  Site() = default;
  Site(const Site&) = delete;
  Site& operator=(const Site&) = delete;
  virtual ~Site() = default;

  /// Starts an actor with no parent. `on_exit` is called, on any thread, with its failure if any.
  virtual void start(Address root, Payload first,
                     std::function<void(const std::string&)> on_exit = {}) = 0;
  virtual void post(Envelope envelope) = 0;
  /// In order of address. It waits for no actor, so it also shows one that is stuck.
  virtual std::vector<Census> census() const = 0;
  /// Ends every actor with no further step, as a crash would.
  virtual void halt() = 0;
};

class Runtime {
 public:
  static std::unique_ptr<Runtime> threaded(std::size_t threads);

  Runtime() = default;
  Runtime(const Runtime&) = delete;
  Runtime& operator=(const Runtime&) = delete;
  /// Halts every site, and waits for the steps in progress.
  virtual ~Runtime() = default;

  virtual std::shared_ptr<Site> add_site(MemberId member, ActorFactory factory, Taps taps) = 0;
  std::shared_ptr<Site> add_site(MemberId member, ActorFactory factory) {
    return add_site(member, std::move(factory), {});
  }
};

/// CAF's test coordinator: one thread, virtual time, and nothing happens until it is asked to.
class SteppedRuntime : public Runtime {
 public:
  static std::unique_ptr<SteppedRuntime> make();

  virtual Instant now() const = 0;
  /// How many actors have mail.
  virtual std::size_t runnable() const = 0;
  /// Lets one of those, by its index, handle one message.
  virtual void run_one(std::size_t index) = 0;
  /// Moves time to the next timer and fires it. False when there is none.
  virtual bool fire_next_timer() = 0;
  /// Does the same if that timer is due by `limit`; otherwise moves time there and returns false.
  virtual bool fire_timer_by(Instant limit) = 0;
};

}  // namespace mesh
