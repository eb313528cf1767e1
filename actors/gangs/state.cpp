// Shows the state of the gangs' actors to an archive.
#include "base/state_walk.hpp"
#include "gangs/event_logger.hpp"
#include "gangs/gang.hpp"
#include "gangs/gang_book.hpp"
#include "gangs/rank.hpp"

namespace mesh {

bool EventLogger::show_state(Archive& archive) {
  return walk_state(*this, archive);
}

bool GangBook::show_state(Archive& archive) {
  return walk_state(*this, archive);
}

bool Gang::show_state(Archive& archive) {
  return walk_state(*this, archive);
}

bool RankActor::show_state(Archive& archive) {
  return walk_state(*this, archive);
}

}  // namespace mesh
