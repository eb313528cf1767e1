// Counts a step's messages against the limits for each rank.
#include "service/rank_ends.hpp"

#include <utility>

namespace mesh::worker {

RankEnds::RankEnds(const msg::LockstepSeat& seat)
    : described_{.size = sizeof described_,
                 .rank = seat.rank,
                 .ranks = static_cast<std::uint32_t>(seat.peers.size()),
                 .epoch = seat.epoch,
                 .step = seat.steps} {}

void RankEnds::allow(msg::RunnerStep step) {
  described_.step = step.step;
  allowed_ = std::move(step);
}

void RankEnds::hurry(const msg::RunnerHurry& hurry) {
  if (allowed_ && allowed_->step == hurry.step) hurried_ = true;
}

std::vector<msg::StepMessage> RankEnds::begin_step() {
  sent_.resize(described_.ranks);
  return std::move(allowed_->messages);
}

bool RankEnds::send(std::uint32_t rank, ByteView message) {
  if (rank >= sent_.size() || message.size() > MESH_MAX_MESSAGE_BYTES) return false;
  Sent& sent = sent_[rank];
  if (sent.messages == MESH_MAX_STEP_MESSAGES ||
      sent.bytes + message.size() > MESH_MAX_STEP_BYTES) {
    return false;
  }
  ++sent.messages;
  sent.bytes += message.size();
  outbox_.push_back({.rank = rank, .bytes = to_bytes(message)});
  return true;
}

msg::RunnerStepped RankEnds::end_step() {
  sent_.clear();
  allowed_.reset();
  hurried_ = false;
  return {.step = described_.step++, .messages = std::exchange(outbox_, {})};
}

}  // namespace mesh::worker
