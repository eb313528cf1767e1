// Shows the state of the supervisors to an archive.
#include "base/state_walk.hpp"
#include "node/leadership.hpp"
#include "node/supervisor.hpp"

namespace mesh {

bool Leadership::show_state(Archive& archive) {
  return walk_state(*this, archive);
}

bool Supervisor::show_state(Archive& archive) {
  return walk_state(*this, archive);
}

}  // namespace mesh
