// Two generations of times; the older is folded into one floor when the newer fills.
#include "blobs/blob_uses.hpp"

#include <algorithm>
#include <charconv>
#include <utility>

namespace mesh {
namespace {

void raise(LastUses& uses, const LastUses& other) {
  uses = {std::max(uses.read, other.read), std::max(uses.expected, other.expected),
          std::max(uses.uploaded, other.uploaded)};
}

}  // namespace

std::uint64_t start_of_hash(const std::string& hash) {
  constexpr std::size_t digits = 16;
  std::uint64_t start = 0;
  std::from_chars(hash.data(), hash.data() + std::min(digits, hash.size()), start, 16);
  return start;
}

void BlobUses::note(const std::string& hash, BlobUse use, Instant now) {
  LastUses& uses = newer_[start_of_hash(hash)];
  uses.read = now;
  if (use >= BlobUse::expected) uses.expected = now;
  if (use == BlobUse::uploaded) uses.uploaded = now;
  if (newer_.size() < generation_size_) return;
  for (const auto& [key, forgotten] : older_) raise(floor_, forgotten);
  older_ = std::exchange(newer_, {});
}

LastUses BlobUses::of(const std::string& hash) const {
  LastUses uses = floor_;
  for (const Generation* generation : {&older_, &newer_}) {
    const auto found = generation->find(start_of_hash(hash));
    if (found != generation->end()) raise(uses, found->second);
  }
  return uses;
}

}  // namespace mesh
