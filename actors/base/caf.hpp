// The one header over CAF, whose names change between releases.
#pragma once

#include <caf/actor_system.hpp>
#include <caf/actor_system_config.hpp>
#include <caf/allowed_unsafe_message_type.hpp>
#include <caf/event_based_actor.hpp>
#include <caf/io/broker.hpp>
#include <caf/io/middleman.hpp>
#include <caf/io/system_messages.hpp>
#include <caf/scheduler/test_coordinator.hpp>
#include <caf/send.hpp>

#include "base/envelope.hpp"

// Envelopes cross hosts as frames, so CAF never has to serialise one.
CAF_ALLOW_UNSAFE_MESSAGE_TYPE(mesh::Envelope)
