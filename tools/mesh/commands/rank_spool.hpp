// Keeps pieces of a gang's output in a temporary file, and gives them back in rank order.
#pragma once

#include <cstdint>
#include <map>
#include <optional>

#include "base/descriptor.hpp"
#include "base/error.hpp"
#include "schema/gang_streams.hpp"

namespace mesh::cli {

class RankSpool {
 public:
  Result<> add(const msg::OutputPiece& piece);
  /// The oldest piece of the lowest rank, or nothing when all have been taken.
  Result<std::optional<msg::OutputPiece>> take();

 private:
  /// Where in the file a rank's first and last pieces are. Each piece names the next.
  struct Chain {
    std::uint64_t first = 0;
    std::uint64_t last = 0;
  };

  Descriptor file_;
  std::uint64_t size_ = 0;
  std::map<std::uint32_t, Chain> chains_;
};

}  // namespace mesh::cli
