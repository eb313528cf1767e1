// Shows the state of the advisor to an archive.
#include "base/state_walk.hpp"
#include "plugins/advisor.hpp"

namespace mesh {

bool Advisor::show_state(Archive& archive) {
  return walk_state(*this, archive);
}

}  // namespace mesh
