// Shows the state of the blobs' actors to an archive.
#include "base/state_walk.hpp"
#include "blobs/blobs.hpp"
#include "blobs/collector.hpp"
#include "blobs/transfer.hpp"

namespace mesh {

bool Blobs::show_state(Archive& archive) {
  return walk_state(*this, archive);
}

bool Collector::show_state(Archive& archive) {
  return walk_state(*this, archive);
}

bool Transfer::show_state(Archive& archive) {
  return walk_state(*this, archive);
}

}  // namespace mesh
