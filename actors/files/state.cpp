// Shows the courier's state to an archive.
#include "base/state_walk.hpp"
#include "files/courier.hpp"

namespace mesh {

bool Courier::show_state(Archive& archive) {
  return walk_state(*this, archive);
}

}  // namespace mesh
