// A rank's side of its lockstep group: the step that it is allowed, and what that step sends.
#pragma once

#include <mesh/service.h>

#include <optional>
#include <vector>

#include "base/bytes.hpp"
#include "schema/runner.hpp"

namespace mesh::worker {

class RankEnds {
 public:
  explicit RankEnds(const msg::LockstepSeat& seat);

  /// For the program. It always has the number of the running step, or else of the next.
  mesh_lockstep& described() { return described_; }

  void allow(msg::RunnerStep step);
  void hurry(const msg::RunnerHurry& hurry);
  bool is_allowed() const { return allowed_.has_value(); }
  bool is_hurried() const { return hurried_; }

  /// Returns what the step is to be given. `send` takes messages from here to `end_step`.
  std::vector<msg::StepMessage> begin_step();
  bool send(std::uint32_t rank, ByteView message);
  msg::RunnerStepped end_step();

 private:
  struct Sent {
    std::size_t messages = 0;
    std::size_t bytes = 0;
  };

  mesh_lockstep described_{};
  std::optional<msg::RunnerStep> allowed_;
  bool hurried_ = false;
  /// By receiver. Empty outside a step.
  std::vector<Sent> sent_;
  std::vector<msg::StepMessage> outbox_;
};

}  // namespace mesh::worker
