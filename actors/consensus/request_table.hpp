// The answers to recent requests, so that one that is repeated takes effect once.
#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <optional>
#include <vector>

#include "base/state.hpp"
#include "consensus/machine.hpp"
#include "consensus/settings.hpp"
#include "schema/raft.hpp"

namespace mesh {

/// The newest answers are a row each. The others are in packs, which are loaded and forgotten
/// whole.
class RequestTable {
 public:
  /// The least that is remembered. Not a setting: every replica must forget the same requests. A
  /// client repeats one for 10 s, in which a fleet may take tens of thousands of submits.
  static constexpr Amount limit{65536, 4U << 20U};
  /// Answers are packed at this much, which seldom makes a row so large that it needs a segment.
  static constexpr Amount full_pack{512, 16U << 10U};

  std::optional<Payload> answer_to(std::uint64_t request) const;
  void record(std::uint64_t request, const Payload& answer, Applying& applying);
  bool restore(const msg::Row& row);

  MESH_STATE(loose_, loose_bytes_, packs_, packed_)

 private:
  struct SealedAnswers {
    /// Of the command that filled it.
    std::uint64_t index = 0;
    msg::AnswerPack answers;
    /// A Bloom filter, since nearly every request that is looked for is in no pack.
    std::vector<std::uint64_t> filter;

    MESH_STATE(index, answers, filter)
  };

  void keep_loose(std::uint64_t request, Payload answer);
  void keep_pack(std::uint64_t index, msg::AnswerPack answers);
  void seal(Applying& applying);
  void forget_old_packs(Applying& applying);

  std::map<std::uint64_t, Payload> loose_;
  std::uint64_t loose_bytes_ = 0;
  /// The oldest is first.
  std::deque<SealedAnswers> packs_;
  Amount packed_;
};

}  // namespace mesh
