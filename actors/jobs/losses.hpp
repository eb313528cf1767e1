// Counts how often a member has been lost while it held work.
#pragma once

#include "schema/job_book.hpp"

namespace mesh {

/// Each episode counts once, however many leases it took. Says whether this one was new.
inline bool count_loss(msg::MemberLosses& known, const msg::ItemsLost& loss) {
  if (loss.episode <= known.episode) return false;
  known = {.member = loss.member, .count = known.count + 1, .episode = loss.episode};
  return true;
}

}  // namespace mesh
