// When each blob was last used, in bounded memory.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <unordered_map>

#include "base/time.hpp"

namespace mesh {

/// Each also counts as those before it.
enum class BlobUse : std::uint8_t {
  read,
  /// A command that names it may follow: it was adopted, spread, or kept for another member.
  expected,
  /// A client's, which may send much else before it submits.
  uploaded
};

struct LastUses {
  Instant read;
  Instant expected;
  Instant uploaded;
};

/// Its first 64 bits.
std::uint64_t start_of_hash(const std::string& hash);

/// What it has forgotten, or never knew, it takes for later than it was and never for earlier.
class BlobUses {
 public:
  explicit BlobUses(std::size_t remembered) : generation_size_(remembered / 2) {}

  /// Any blob may have been used until now.
  void start(Instant now) { floor_ = {now, now, now}; }
  void note(const std::string& hash, BlobUse use, Instant now);
  LastUses of(const std::string& hash) const;

 private:
  /// By the start of the hash.
  using Generation = std::unordered_map<std::uint64_t, LastUses>;

  std::size_t generation_size_;
  Generation newer_;
  Generation older_;
  LastUses floor_;
};

}  // namespace mesh
