// Decides who votes and who stands by, one step at a time.
#pragma once

#include <cstddef>
#include <map>
#include <optional>
#include <vector>

#include "base/state.hpp"
#include "consensus/raft.hpp"
#include "schema/consensus.hpp"

namespace mesh {

class Seating {
 public:
  explicit Seating(const ConsensusSettings& settings) : settings_(settings) {}

  /// The members whose reachability has changed.
  struct News {
    std::vector<MemberId> lost;
    std::vector<MemberId> returned;
  };
  News update(const std::vector<msg::Candidate>& candidates, Instant now);

  /// The seats that a leader should change to now, if any.
  std::optional<Seats> next(const Raft& raft, Instant now);

  MESH_STATE(settings_, members_, wanted_voters_, standings_, missing_, term_)

 private:
  struct Member {
    bool may_vote = false;
    std::optional<Instant> lost_since;

    MESH_STATE(may_vote, lost_since)
  };

  /// Why a seat should go to another member, from the weakest reason to the strongest.
  enum class Standing : std::uint8_t { leads, sound, lagging, away, lost_for_long, removed };

  Standing standing(MemberId member) const;
  Standing judge(MemberId member, const Raft& raft, Instant now);
  MemberId weakest(const std::vector<MemberId>& members) const;
  std::optional<Seats> change_voters(const Seats& seats) const;
  std::optional<Seats> change_standbys(const Seats& seats) const;
  bool has_quorum(const Seats& seats) const;

  ConsensusSettings settings_;
  std::map<MemberId, Member> members_;
  std::size_t wanted_voters_ = 1;
  /// Of the seats' holders, as of the last decision.
  std::map<MemberId, Standing> standings_;
  /// Since when, in `term_`, a seat's holder has been missing from the members.
  std::map<MemberId, Instant> missing_;
  Term term_ = Term::none;
};

}  // namespace mesh
