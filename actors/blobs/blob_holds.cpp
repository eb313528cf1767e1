// Takes, replaces and outlives holds.
#include "blobs/blob_holds.hpp"

#include <algorithm>

#include "blobs/blob_uses.hpp"

namespace mesh {

Result<> BlobHolds::take(const msg::HoldBlobs& hold, Instant now) {
  std::erase_if(
      holds_, [&](const auto& one) { return one.first == hold.backup || one.second.until <= now; });
  if (hold.hold_ms == 0) return {};
  if (holds_.size() >= max_holds) {
    return failure("the limit of {} backups holds blobs already; try again when one has ended",
                   max_holds);
  }
  Hold& taken = holds_[hold.backup];
  taken.until = now + std::min(from_ms(hold.hold_ms), longest_hold);
  taken.all = hold.all;
  for (const std::string& hash : hold.hashes) taken.blobs.insert(start_of_hash(hash));
  return {};
}

bool BlobHolds::any(Instant now) const {
  return std::any_of(holds_.begin(), holds_.end(),
                     [&](const auto& one) { return one.second.until > now; });
}

bool BlobHolds::keeps(const std::string& hash, Instant now) const {
  return std::any_of(holds_.begin(), holds_.end(), [&](const auto& one) {
    const Hold& hold = one.second;
    return hold.until > now && (hold.all || hold.blobs.contains(start_of_hash(hash)));
  });
}

}  // namespace mesh
