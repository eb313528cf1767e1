// Holds a run back until its spooled outputs have become blobs on a second member.
#pragma once

#include <map>
#include <optional>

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

  MESH_STATE(waiting_)

 private:
  std::map<std::uint64_t, LeaseRun> waiting_;
};

}  // namespace mesh
