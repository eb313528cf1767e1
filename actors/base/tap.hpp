// A place beside every step of a member's actors, for the trace and the shell.
#pragma once

#include "base/actor.hpp"

namespace mesh {

/// Called on the actor's own thread, so for many actors at once. Events on sockets are not steps.
class Tap {
 public:
  Tap() = default;
  Tap(const Tap&) = delete;
  Tap& operator=(const Tap&) = delete;
  virtual ~Tap() = default;

  /// True if the mail was for the tap, and neither the actor nor a later tap is to see it.
  virtual bool before(Actor& actor, const Envelope& mail, Context& context) = 0;
  /// The context holds the effects, which have not yet taken place. After a throw, that is an exit.
  virtual void after(Actor& actor, const Envelope& mail, Context& context) = 0;
  /// The actor has gone. A successor at the same address may have begun already.
  virtual void ended(const Actor& actor, const Address& address) = 0;
};

using Taps = std::vector<std::shared_ptr<Tap>>;

/// Lets an actor handle one message, between the taps. If it throws, its one effect is to exit.
void run_step(Actor& actor, const Envelope& mail, Context& context, const Taps& taps);

}  // namespace mesh
