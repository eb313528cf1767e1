// Words for each sort of recorded input and effect.
#include "trace/step_text.hpp"

#include "base/error.hpp"
#include "base/units.hpp"
#include "catalog/catalog.hpp"
#include "trace/mail.hpp"

namespace mesh {
namespace {

bool has_body(const msg::TraceMail& mail) {
  return !mail.body.empty();
}

std::string tag_text(const msg::TraceMail& mail) {
  return mail.tag == 0 ? "" : fmt::format(" tag {}", mail.tag);
}

}  // namespace

std::string name_from(MemberId here, const Address& address) {
  if (address.role == Role::none) return "outside";
  if (address.member == here || address.member == MemberId::none) return name_of(address);
  return fmt::format("{}@{}", name_of(address), raw(address.member));
}

std::string message_text(const msg::TraceMail& mail) {
  if (has_body(mail)) return to_text(Payload{mail.kind, mail.body});
  if (mail.checksum == 0) return fmt::format("{} ({} bytes)", name_of(mail.kind), mail.size);
  return fmt::format("{} ({} bytes, checksum {:08x})", name_of(mail.kind), mail.size,
                     mail.checksum);
}

std::string input_text(const msg::TraceStep& step) {
  const msg::TraceMail& mail = step.input.front();
  const bool passing = mail.to_member != MemberId::none && mail.to_member != step.member;
  return fmt::format("from {}{}{}: {}", name_from(step.member, sender_of(mail)),
                     passing ? " for " + name_from(step.member, receiver_of(mail)) : "",
                     tag_text(mail), message_text(mail));
}

std::string effect_text(const Address& actor, const msg::TraceMail& effect) {
  const std::string other = name_from(actor.member, receiver_of(effect));
  const Address sender = sender_of(effect);
  switch (effect.verb) {
    case msg::TraceVerb::send:
      return fmt::format("send to {}{}{}{}: {}", other,
                         sender == actor ? "" : " as " + name_from(actor.member, sender),
                         tag_text(effect), effect.bulk ? " in bulk" : "", message_text(effect));
    case msg::TraceVerb::timer:
      return fmt::format("timer in {}: {}", format_duration(Duration{effect.delay_ns}),
                         message_text(effect));
    case msg::TraceVerb::spawn:
      return fmt::format("spawn {}: {}", other, message_text(effect));
    case msg::TraceVerb::watch:
      return "watch " + other;
    case msg::TraceVerb::stop:
      return "stop " + other;
    case msg::TraceVerb::exit:
      return effect.failure.empty() ? "exit" : "exit: " + to_text(failure("{}", effect.failure));
  }
  return "an effect that this build does not know";
}

std::vector<JobId> jobs_of(const msg::TraceStep& step) {
  std::vector<JobId> jobs;
  for (const auto* list : {&step.input, &step.effects}) {
    for (const msg::TraceMail& mail : *list) {
      if (!has_body(mail)) continue;
      const std::vector<JobId> named = jobs_in(Payload{mail.kind, mail.body});
      jobs.insert(jobs.end(), named.begin(), named.end());
    }
  }
  return jobs;
}

}  // namespace mesh
