// Recorded steps as text for people.
#pragma once

#include <string>
#include <vector>

#include "base/envelope.hpp"
#include "schema/trace.hpp"

namespace mesh {

inline Address actor_of(const msg::TraceStep& step) {
  return {step.role, step.key, step.member};
}

/// As `dispatcher`, or `dispatcher@2` for an actor that is not on the member `here`.
std::string name_from(MemberId here, const Address& address);

/// The message, or its name and size if its body was not kept.
std::string message_text(const msg::TraceMail& mail);

/// As `from desk tag 7: Propose {...}`.
std::string input_text(const msg::TraceStep& step);

/// As `send to store: Write {...}` or `timer in 250ms: Tick {}`.
std::string effect_text(const Address& actor, const msg::TraceMail& effect);

/// Those that the step's input and effects name, as far as their bodies were kept.
std::vector<JobId> jobs_of(const msg::TraceStep& step);

}  // namespace mesh
