// What a simulated rank of a lockstep group computes. It is a pure function of the messages, so one
// process can say what every rank must hold after any step.
#pragma once

#include <cstdint>
#include <vector>

#include "schema/runner.hpp"

namespace mesh::sim {

/// The digest after a step, which depends on each message's sender, content and place in the order.
std::uint64_t digest_after(std::uint64_t digest, std::uint32_t rank,
                           const std::vector<msg::StepMessage>& received);

/// What a step that has come to `digest` sends: up to two messages to each rank. They also name the
/// `sender`, which is for checkers and counts in no digest.
std::vector<msg::StepMessage> messages_of(std::uint64_t digest, std::size_t ranks,
                                          msg::InstanceId sender);

msg::InstanceId sender_of(const msg::StepMessage& message);

}  // namespace mesh::sim
