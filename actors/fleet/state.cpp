// Shows the state of the fleet's actors to an archive.
#include "base/state_walk.hpp"
#include "fleet/member.hpp"
#include "fleet/register.hpp"
#include "fleet/roster.hpp"
#include "fleet/survey.hpp"

namespace mesh {

bool Member::show_state(Archive& archive) {
  return walk_state(*this, archive);
}

bool Register::show_state(Archive& archive) {
  return walk_state(*this, archive);
}

bool Roster::show_state(Archive& archive) {
  return walk_state(*this, archive);
}

bool Survey::show_state(Archive& archive) {
  return walk_state(*this, archive);
}

}  // namespace mesh
