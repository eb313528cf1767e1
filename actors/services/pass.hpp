// One pass over all services: it compares the chart with what is wanted, and says what to commit.
#pragma once

#include <vector>

#include "services/lockstep_sets.hpp"

namespace mesh {

struct Decided {
  Payload command;
  /// Nothing more is decided about these until the command is answered.
  std::vector<ServiceId> services;
  /// It takes up room, so the next pass that gives any out must see it first.
  bool places = false;
  /// It takes a service from this member, whose permit has run out.
  MemberId revokes = MemberId::none;

  MESH_STATE(command, services, places, revokes)
};

class Pass {
 public:
  Pass(Chart& chart, Instant now, bool may_place)
      : chart_(chart), siting_(chart), now_(now), may_place_(may_place) {}

  /// All that has to be done.
  void tend_all();
  /// What is worth doing, for a bounded number of services from `cursor` on, which it moves.
  void rebalance(ServiceId& cursor);

  std::vector<Decided>& decided() { return decided_; }

 private:
  // What has happened to an instance, in upkeep.cpp.
  void tend(const msg::ServiceRecord& service);
  /// Whether its instance has ended or its member is lost, which is then seen to.
  bool tend_end(const msg::ServiceRecord& service);
  bool waits_for_member(const msg::ServiceRecord& service) const;
  bool lift_bans(const msg::ServiceRecord& service);
  bool commit_checkpoint(const msg::ServiceRecord& service, const msg::InstanceReport& report);
  bool undo_move(const msg::ServiceRecord& service, const msg::InstanceReport& report);
  void after_end(const msg::ServiceRecord& service, const msg::InstanceReport& report);
  void resume(const msg::ServiceRecord& service);
  void after_loss(const msg::ServiceRecord& service);

  // What must be placed or moved, in errands.cpp.
  void place(const msg::ServiceRecord& service);
  void run_errand(const msg::ServiceRecord& service, const msg::InstanceReport& report);
  void redeploy(const msg::ServiceRecord& service, const Prospect& here);
  void move_as_asked(const msg::ServiceRecord& service, MemberId target, const std::string& why);
  void reform_as_asked(const msg::ServiceRecord& service);
  void move_if_forced(const msg::ServiceRecord& service);
  void move_to_best(const Party& party, const std::string& why, bool spare_busy);
  /// The member that the group could gather on with the fewest moves.
  std::vector<Prospect> meeting_places(const Party& group);

  // What may be moved, in rebalance.cpp.
  void autoreform(const msg::ServiceRecord& service);
  void seek_gain(const Party& party);
  bool moves_freely(const Party& party) const;
  bool is_quiet(MemberId member) const;

  // What has happened to a lockstep group, in lockstep_upkeep.cpp. `head` is its rank 0.
  void tend_lockstep(const msg::ServiceRecord& head);
  bool is_deciding(const Party& ranks) const;
  bool commit_barrier(const Party& ranks);
  bool is_stranded(const Party& ranks);
  bool tend_rank(const msg::ServiceRecord& rank, bool stranded);
  void propose_after_loss(const Party& ranks);

  // Which members it is to have, in lockstep_forming.cpp.
  void form(const Party& ranks);
  MemberSet set_to_form(const msg::ServiceRecord& head, const LockstepSets& sets);
  void cannot_form(const msg::ServiceRecord& head, const LockstepSets& sets, std::string why);
  void steer_lockstep(const Party& ranks);
  bool redeploy_lockstep(const msg::ServiceRecord& head);
  void reform_if_forced(const msg::ServiceRecord& head);
  bool is_at_ease(const Party& ranks) const;
  void seek_better_set(const msg::ServiceRecord& head);
  /// Does nothing if that proposal stands. An empty set withdraws it.
  void propose(const msg::ServiceRecord& head, const LockstepSets& sets, const MemberSet& set,
               const std::string& why);
  void halt(const msg::ServiceRecord& head, MemberSet next, std::string why);

  void decide(const msg::ServiceRecord& service, Payload command);
  void end_errand(const msg::ServiceRecord& service, std::string failure);
  bool can_begin_move(const Party& party, MemberId target) const;
  void begin_move(const Party& party, MemberId target, const std::string& why);
  Watch& watch(const msg::ServiceRecord& service) const { return chart_.watches.at(service.id); }
  const Station& station(MemberId member) const { return chart_.stations.at(member); }

  Chart& chart_;
  Siting siting_;
  Instant now_;
  bool may_place_;
  std::vector<Decided> decided_;
};

}  // namespace mesh
