// One step of an actor.
#include "base/tap.hpp"

#include <exception>

namespace mesh {

void run_step(Actor& actor, const Envelope& mail, Context& context, const Taps& taps) {
  for (const auto& tap : taps) {
    if (tap->before(actor, mail, context)) return;
  }
  try {
    actor.receive(mail, context);
  } catch (const std::exception& thrown) {
    context.effects().clear();
    context.exit(thrown.what());
  }
  for (const auto& tap : taps) tap->after(actor, mail, context);
}

}  // namespace mesh
