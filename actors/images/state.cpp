// Shows the state of the assembler to an archive.
#include "base/state_walk.hpp"
#include "images/assembler.hpp"

namespace mesh {

bool Assembler::show_state(Archive& archive) {
  return walk_state(*this, archive);
}

}  // namespace mesh
