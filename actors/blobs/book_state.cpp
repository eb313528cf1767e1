// Shows the state of the blob book and the curator to an archive.
#include "base/state_walk.hpp"
#include "blobs/blob_book.hpp"
#include "blobs/curator.hpp"

namespace mesh {

bool BlobBook::show_state(Archive& archive) {
  return walk_state(*this, archive);
}

bool Curator::show_state(Archive& archive) {
  return walk_state(*this, archive);
}

}  // namespace mesh
