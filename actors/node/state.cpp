// Shows the state of the supervisor to an archive.
#include "base/state_walk.hpp"
#include "node/supervisor.hpp"

namespace mesh {

bool Supervisor::show_state(Archive& archive) {
  return walk_state(*this, archive);
}

}  // namespace mesh
