// The GPUs that a member offers.
#pragma once

#include "options.hpp"

namespace mesh {

/// Discovers the host's cards, and keeps those of `flags.gpus`. A wrong list is an error only if it
/// was given now: a remembered one must not keep a member down when a card has gone.
Result<> offer_cards(msg::Host& host, const msg::MemberFlags& flags, const NodeOptions& options);

}  // namespace mesh
