// Turns each sort of effect into the one table that records them all.
#include "trace/mail.hpp"

#include "base/checksum.hpp"
#include "trace/keystrokes.hpp"

namespace mesh {
namespace {

using msg::TraceVerb;

msg::TraceMail record(TraceVerb verb, const Address& to, const Payload& sent, Detail detail) {
  const Payload payload = detail == Detail::secret ? sent : without_keystrokes(sent);
  msg::TraceMail mail{.verb = verb,
                      .to_role = to.role,
                      .to_key = to.key,
                      .to_member = to.member,
                      .size = payload.bytes().size(),
                      .kind = payload.kind()};
  if (detail == Detail::secret) return mail;
  mail.checksum = crc32c(payload.bytes());
  if (detail == Detail::whole || mail.size <= max_brief_bytes) mail.body = payload.copy();
  return mail;
}

struct EffectRecord {
  Detail detail;

  msg::TraceMail operator()(const effect::Send& send) const {
    return record_of(send.envelope, detail);
  }
  msg::TraceMail operator()(const effect::Timer& timer) const {
    msg::TraceMail mail = record(TraceVerb::timer, {}, timer.payload, detail);
    mail.delay_ns = timer.delay.count();
    return mail;
  }
  msg::TraceMail operator()(const effect::Spawn& spawn) const {
    return record(TraceVerb::spawn, spawn.child, spawn.first, detail);
  }
  msg::TraceMail operator()(const effect::Watch& watch) const {
    return record(TraceVerb::watch, watch.other, {}, detail);
  }
  msg::TraceMail operator()(const effect::Stop& stop) const {
    return record(TraceVerb::stop, stop.other, {}, detail);
  }
  msg::TraceMail operator()(const effect::Exit& exit) const {
    return {.verb = TraceVerb::exit, .failure = exit.failure};
  }
};

}  // namespace

msg::TraceMail record_of(const Envelope& mail, Detail detail) {
  msg::TraceMail kept = record(TraceVerb::send, mail.to, mail.payload, detail);
  kept.from_role = mail.from.role;
  kept.from_key = mail.from.key;
  kept.from_member = mail.from.member;
  kept.tag = mail.tag;
  kept.bulk = mail.bulk;
  return kept;
}

msg::TraceMail record_of(const Effect& effect, Detail detail) {
  return std::visit(EffectRecord{detail}, effect);
}

Envelope envelope_of(const msg::TraceMail& mail) {
  return {sender_of(mail), receiver_of(mail), mail.tag, Payload{mail.kind, mail.body}, mail.bulk};
}

}  // namespace mesh
