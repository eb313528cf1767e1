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
  News update(const msg::Candidates& candidates, Instant now);

  /// A removed member is cut off, so a quorum that needed it would never meet again. Nobody is
  /// promoted from when a leader appends a removal until the candidates reflect it: first while it
  /// is not applied, then while they are older than the register.
  void removal_appended(Position position) { removal_ = position; }
  void register_reached(std::uint64_t version) { register_version_ = version; }

  /// The seats that a leader should change to now, if any.
  std::optional<Seats> next(const Raft& raft, Instant now);

  MESH_STATE(settings_, members_, wanted_voters_, standings_, missing_, term_, version_,
             register_version_, removal_)

 private:
  struct Member {
    bool may_vote = false;
    std::optional<Instant> lost_since;

    MESH_STATE(may_vote, lost_since)
  };

  /// Why a seat should go to another member, from the weakest reason to the strongest. A
  /// member whose disk takes nothing is of no more use than one that is lost, and stands the same.
  enum class Standing : std::uint8_t { leads, sound, lagging, away, lost_for_long, removed };

  Standing standing(MemberId member) const;
  Standing judge(MemberId member, const Raft& raft, Instant now);
  MemberId weakest(const std::vector<MemberId>& members) const;
  bool may_promote(const Raft& raft) const;
  std::optional<Seats> change_voters(const Seats& seats, bool promotes) const;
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
  /// Of `members_`.
  std::uint64_t version_ = 0;
  std::uint64_t register_version_ = 0;
  Position removal_;
};

}  // namespace mesh
