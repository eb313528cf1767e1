// A leader with a lockstep group named "s", whose ranks report what a test has them do.
#pragma once

#include "leader.hpp"

namespace mesh::test {

using Members = std::vector<MemberId>;

/// It lists ann and bob.
msg::ServiceSpec lockstep(const std::string& hash = "one");
/// It lists no members.
msg::ServiceSpec sized(std::uint32_t size);

struct Lockstep : Leader {
  /// Deploys it, and has its ranks run.
  void deploy(const msg::ServiceSpec& spec = lockstep(), bool fresh = false);
  void all_obey();
  /// That member's rank stores its view.
  void store(MemberId member, std::uint64_t steps, bool final);
  /// Every rank must have been told to retire. They stop at that barrier, and the next epoch runs.
  void stop_at(std::uint64_t steps);
  /// Ranks that have been told to give up their views do so.
  void give_up();
  /// That member's rank cannot be loaded, and the others give up before they have run.
  void fail_to_start(MemberId member, msg::Trouble trouble = msg::Trouble::failed);
  void set_mode(MemberId member, msg::Mode mode);
  void lose(MemberId member);
  void measure(MemberId member, double step_us);
  /// All others take 100 us.
  void set_round_trip(MemberId one, MemberId other, std::uint64_t us);

  const msg::LockstepRecord& group() const { return service("s").lockstep.at(0); }
  /// By rank; empty while it has no place.
  Members placed() const;
  const msg::Assignment& assignment(MemberId member) { return orders[member].assignments.at(0); }
  std::size_t logged(const std::string& event);
};

}  // namespace mesh::test
