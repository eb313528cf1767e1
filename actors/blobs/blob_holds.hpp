// The blobs that a member keeps for backups that are being made, although nothing names them.
#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <set>
#include <string>

#include "base/error.hpp"
#include "base/time.hpp"
#include "schema/backup.hpp"

namespace mesh {

class BlobHolds {
 public:
  static constexpr std::size_t max_holds = 8;
  /// A client renews its hold, so one that has died keeps nothing for longer than this.
  static constexpr Duration longest_hold = 5min;

  Result<> take(const msg::HoldBlobs& hold, Instant now);

  bool any(Instant now) const;
  bool keeps(const std::string& hash, Instant now) const;

 private:
  struct Hold {
    Instant until;
    bool all = false;
    /// By the start of each hash.
    std::set<std::uint64_t> blobs;
  };

  std::map<std::uint64_t, Hold> holds_;
};

}  // namespace mesh
