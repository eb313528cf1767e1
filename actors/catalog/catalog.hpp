// Any message, and any actor's state, as text for people.
#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "base/actor.hpp"

namespace mesh {

/// The table's name, or the kind in hex if this build has no such table.
std::string name_of(Kind kind);

/// As `dispatcher`, or `lease/1099511627777` for an actor with a key.
std::string name_of(const Address& address);

/// One line, as `Cut {term: 2, count: 9}`, with no control character. A `kind` and `body` inside it
/// are shown as the message that they hold. Long vectors and texts are cut short, and the
/// environment of a job, keys and tokens are left out.
std::string to_text(const Payload& message);

/// The jobs that a message names, also in those inside it.
std::vector<JobId> jobs_in(const Payload& message);

/// Indented lines, with at most `max_elements` of each list. Empty for an actor with no state to
/// show.
std::string state_text(Actor& actor, std::size_t max_elements = 50);

}  // namespace mesh
