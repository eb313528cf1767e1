// What users of services are told that they can count on, and cannot go past.
#pragma once

#include <cstddef>
#include <cstdint>

#include "base/time.hpp"

namespace mesh::service_limits {

constexpr std::size_t services = 1024;
constexpr std::size_t name_bytes = 63;
/// A member's orders hold the description of each of its services, and must fit one frame.
constexpr std::size_t spec_bytes = 64U << 10U;
constexpr std::size_t services_on_a_member = 64;
constexpr std::size_t group_size = 16;

/// A call, its answer, or a channel's message.
constexpr std::size_t message_bytes = 64U << 10U;
/// For each service, of inputs and of outputs.
constexpr std::size_t channels = 8;
constexpr std::uint32_t channel_capacity = 16384;
/// A channel is also full when it holds this much.
constexpr std::uint64_t channel_bytes = 1U << 20U;
constexpr Duration call_patience = 10min;

constexpr std::size_t ranks = 16;
/// What a rank may send to one rank in one step.
constexpr std::size_t step_messages = 256;
constexpr std::size_t step_bytes = 256U << 10U;
/// The sets that are remembered in an epoch, so that none is proposed twice.
constexpr std::size_t proposals = 32;

constexpr Duration shortest_checkpoint_period = 1s;
constexpr std::size_t decisions = 256;
constexpr std::size_t homes = 8;

}  // namespace mesh::service_limits
