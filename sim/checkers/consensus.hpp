// Checks Raft's safety from outside: by the replicas' logs, their mail and what their disks hold.
#pragma once

#include <map>
#include <set>

#include "consensus/raft.hpp"
#include "world/world.hpp"

namespace mesh::sim {

class Consensus final : public Observer {
 public:
  explicit Consensus(World& world) : world_(world) { world.watch(*this); }

  void on_step(const Step& step) override;
  void on_crash(const Host& host) override { replicas_.erase(host.id()); }

  /// The newest term's leader, while it leads.
  MemberId leader() const;
  const Seats& seats() const { return seats_; }
  std::size_t terms_led() const { return leaders_.size(); }
  bool is_electing() const;

  /// Whether every seated replica has applied all that is committed.
  bool caught_up() const;
  /// Whether their disks then hold the same replicated rows.
  bool replicas_agree() const;

 private:
  /// What one replica was like after its last step.
  struct Seen {
    RaftRole role = RaftRole::follower;
    Term term = Term::none;
    Position last;
    Index commit = 0;
    Index applied = 0;
    Index seats_index = 0;
    Seats seats;
  };

  struct Committed {
    Term term = Term::none;
    /// The term of the first replica that knew.
    Term known_in = Term::none;
  };

  void check_votes(const Step& step);
  void check_log(const Raft& raft, const Seen& before);
  void check_commit(const Raft& raft, const Seen& before);
  void check_leader(const Raft& raft, const Seen& before);
  bool is_synced_on_majority(const Seats& seats, const Position& entry) const;
  void expect(bool holds, const Raft& raft, std::string_view what);

  World& world_;
  std::map<MemberId, Seen> replicas_;
  std::set<MemberId> candidates_;
  std::map<Term, MemberId> leaders_;
  std::map<std::pair<Term, MemberId>, MemberId> votes_;
  /// For each index and term ever seen, a hash of the entry and of the term before it.
  std::map<std::pair<Index, Term>, std::size_t> entries_;
  std::map<Index, Committed> committed_;
  Seats seats_;
};

}  // namespace mesh::sim
