// Shows the state of the desk to an archive.
#include "api/desk.hpp"
#include "base/state_walk.hpp"

namespace mesh {

bool Desk::show_state(Archive& archive) {
  return walk_state(*this, archive);
}

}  // namespace mesh
