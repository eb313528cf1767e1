// Inputs and effects in the form that a trace keeps, and back.
#pragma once

#include "base/actor.hpp"
#include "schema/trace.hpp"

namespace mesh {

/// How much of a message is kept.
enum class Detail : std::uint8_t {
  /// Its kind and size only.
  secret,
  /// Also a checksum, and the body if it is small.
  brief,
  whole
};

/// Holds most messages but those with results or the chunks of a blob.
constexpr std::size_t max_brief_bytes = 1024;

msg::TraceMail record_of(const Envelope& mail, Detail detail);
msg::TraceMail record_of(const Effect& effect, Detail detail);

Envelope envelope_of(const msg::TraceMail& mail);

inline Address sender_of(const msg::TraceMail& mail) {
  return {mail.from_role, mail.from_key, mail.from_member};
}

inline Address receiver_of(const msg::TraceMail& mail) {
  return {mail.to_role, mail.to_key, mail.to_member};
}

}  // namespace mesh
