// Shows the state of this folder's actors to an archive.
#include "api/desk.hpp"
#include "api/terminal_relay.hpp"
#include "base/state_walk.hpp"

namespace mesh {

bool Desk::show_state(Archive& archive) {
  return walk_state(*this, archive);
}

bool TerminalRelay::show_state(Archive& archive) {
  return walk_state(*this, archive);
}

}  // namespace mesh
