// The sets of members that a lockstep group could run on, and what a step would take on each. It
// lives for one pass.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "services/siting.hpp"

namespace mesh {

/// In the order of ranks.
using MemberSet = std::vector<MemberId>;

/// Whether a step that takes `us` is worth a re-form, beside one that takes `present_us`.
bool is_clearly_better(double us, double present_us);

class LockstepSets {
 public:
  /// `head` is rank 0's record.
  LockstepSets(const Chart& chart, Siting& siting, const msg::ServiceRecord& head);

  /// The only set that it may have, since a deploy lists it or it is pinned; or else empty. A pin
  /// holds once the deploy that starts it has ended.
  MemberSet required() const;
  bool admits(const MemberSet& set) const { return !set.empty() && objection(set).empty(); }
  /// Why it cannot have that set, or nothing.
  std::string objection(const MemberSet& set) const;

  /// The set to take when it has to change. It keeps the members that it can, unless another set is
  /// clearly better. Empty if there is none.
  MemberSet choose(bool spare_busy) const;
  /// The fastest among its own members and those that are known to be free.
  MemberSet fastest() const;
  /// Why `choose` finds none.
  std::string obstacle() const;

  /// The slowest member's step, and the longest round trip among them.
  double cost_us(const MemberSet& set) const;
  bool is_measured(const MemberSet& set) const;
  /// "a, b, c".
  std::string names(const MemberSet& set) const;
  /// With what its cost is made of.
  std::string describe(const MemberSet& set) const;

  /// For every member of the fleet, the best first.
  const std::vector<Prospect>& sites() const { return sites_; }
  /// Whether the leader has yet to hear from some member that might take a rank.
  bool any_unheard() const;
  /// Whether it has failed on some member that it could otherwise have.
  bool any_banned() const;
  const ServiceCards& cards_on(MemberId member) const { return cards_.at(member); }

 private:
  Prospect judge(MemberId member);
  void measure();
  double step_us(MemberId member) const;
  double trip_us(MemberId one, MemberId other) const;
  double slowest_us(const MemberSet& set) const;
  double longest_trip_us(const MemberSet& set) const;
  bool is_own(MemberId member) const;
  std::string over_quota(const MemberSet& some) const;

  /// Members that could have a rank, its own first and then by score.
  MemberSet pool(bool spare_busy) const;
  /// Fills a set up from the pool, each time with the member that adds least to the cost.
  MemberSet grow(MemberSet set, MemberSet pool) const;
  MemberSet cheapest(const MemberSet& pool) const;
  /// Those that have a rank keep it.
  MemberSet arranged(const MemberSet& set) const;

  const Chart& chart_;
  Siting& siting_;
  const msg::ServiceRecord& head_;
  const msg::LockstepRecord& group_;
  Party ranks_;
  std::vector<Prospect> sites_;
  /// Has the members that are eligible.
  std::map<MemberId, ServiceCards> cards_;
  std::map<MemberId, double> steps_us_;
  /// Stands for a member where no step has been measured.
  double usual_step_us_ = 0;
  mutable std::map<std::pair<MemberId, MemberId>, double> trips_us_;
};

}  // namespace mesh
