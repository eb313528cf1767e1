// Shows the state of the services' actors to an archive.
#include "base/state_walk.hpp"
#include "services/migration.hpp"
#include "services/reconciler.hpp"
#include "services/scheduler.hpp"
#include "services/service.hpp"
#include "services/service_book.hpp"
#include "services/switchboard.hpp"
#include "services/view_transfer.hpp"

namespace mesh {

bool ServiceBook::show_state(Archive& archive) {
  return walk_state(*this, archive);
}

bool Scheduler::show_state(Archive& archive) {
  return walk_state(*this, archive);
}

bool Migration::show_state(Archive& archive) {
  return walk_state(*this, archive);
}

bool Reconciler::show_state(Archive& archive) {
  return walk_state(*this, archive);
}

bool Service::show_state(Archive& archive) {
  return walk_state(*this, archive);
}

bool ViewSender::show_state(Archive& archive) {
  return walk_state(*this, archive);
}

bool ViewReceiver::show_state(Archive& archive) {
  return walk_state(*this, archive);
}

bool Switchboard::show_state(Archive& archive) {
  return walk_state(*this, archive);
}

}  // namespace mesh
