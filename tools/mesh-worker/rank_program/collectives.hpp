// Barriers and all-reduces, made of messages between named ranks.
//
// Values go up a binomial tree to rank 0, and its result comes down the same tree. So the order in
// which they are combined depends on the number of ranks alone, and all get the very same bits.
#pragma once

#include <cstdint>

#include "base/error.hpp"
#include "rank_program/mail.hpp"

namespace mesh::worker {

/// With the constants of mesh/rank.h. All zero for a barrier.
struct Collective {
  std::uint64_t count = 0;
  std::uint32_t type = 0;
  std::uint32_t operation = 0;

  friend bool operator==(const Collective&, const Collective&) = default;
};

class Collectives {
 public:
  Collectives(RankMail& mail, std::uint32_t rank, std::uint32_t ranks)
      : mail_(mail), rank_(rank), ranks_(ranks) {}

  /// Both fail if another rank has made a different call.
  Result<> barrier() { return run({}, nullptr); }
  Result<> all_reduce(const Collective& call, void* values);

 private:
  Result<> run(const Collective& call, void* values);
  Result<Bytes> receive(const Collective& call, std::uint32_t from);

  RankMail& mail_;
  std::uint32_t rank_;
  std::uint32_t ranks_;
};

}  // namespace mesh::worker
