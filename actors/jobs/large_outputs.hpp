// Holds a run back until its spooled outputs have become blobs on a second member.
#pragma once

#include <deque>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/actor.hpp"
#include "schema/blobs.hpp"
#include "schema/work.hpp"

namespace mesh {

struct LeaseRun {
  JobId job = JobId::none;
  LeaseId lease = LeaseId::none;
  msg::Run run;

  MESH_STATE(job, lease, run)
};

class LargeOutputs {
 public:
  static bool needed_for(const msg::Run& run);

  /// The blobs actor's answers will carry `tag`.
  void secure(LeaseRun held, std::uint64_t tag, Context& context);
  bool awaits(std::uint64_t tag) const { return waiting_.contains(tag); }
  /// Takes one of those answers, and returns the run once it has no spooled output left.
  std::optional<LeaseRun> on_answer(const Payload& answer, Context& context);

  std::size_t count() const { return waiting_.size(); }

  MESH_STATE(waiting_, adopting_, adopted_, adopted_order_)

 private:
  /// False if the run has no spooled output left.
  bool take_next(std::uint64_t tag, Context& context);
  void end_adoption(const std::string& path, const Payload& answer, Context& context);

  std::map<std::uint64_t, LeaseRun> waiting_;
  /// By path: the runs that wait for a file which another is having adopted, and recent hashes.
  std::map<std::string, std::vector<std::uint64_t>> adopting_;
  std::map<std::string, std::string> adopted_;
  std::deque<std::string> adopted_order_;
};

}  // namespace mesh
