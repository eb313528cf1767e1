// Users whose jobs return payloads, on members with small quotas and disks that lose files.
#pragma once

#include <list>

#include "checkers/consensus.hpp"
#include "scenarios/payload_owner.hpp"

namespace mesh::sim {

class BlobsWorkload {
 public:
  BlobsWorkload(World& world, const Consensus& consensus, Payloads& payloads)
      : world_(world), consensus_(consensus), payloads_(payloads) {}

  /// Picks the grace and the quota, before the first member starts.
  void furnish();
  /// Spreads all that it does over this long.
  void start(Duration span);
  /// After the faults have healed: every job ends, every payload has its copies and can be read,
  /// and once the jobs are forgotten no blob is left.
  void conclude();

 private:
  void strike();
  void lift_quotas();
  void lose_a_member_for_long();
  std::string shortfall() const;
  std::string leftover() const;
  /// Until `obstacle` returns no text.
  void await(const std::function<std::string()>& obstacle, Duration limit);
  void pass(Duration length);

  World& world_;
  const Consensus& consensus_;
  Payloads& payloads_;
  std::list<PayloadOwner> owners_;
  /// Whether payloads take several chunks, which costs real time.
  bool large_ = false;
};

}  // namespace mesh::sim
