// Keeps envelopes as they are, so that a tailed actor pays for no decoding.
#include "shell/shell_tap.hpp"

#include <algorithm>
#include <exception>

#include "base/error.hpp"
#include "shell/findings.hpp"

namespace mesh {

bool ShellTap::before(Actor& actor, const Envelope& mail, Context& context) {
  if (!mail.payload.is<msg::ShellProbe>()) return false;
  const auto probe = mail.payload.as<msg::ShellProbe>();
  if (!probe) return true;
  // A throw from here would end an actor that has done nothing wrong.
  try {
    context.reply(look_into(actor, probe->topic, context));
  } catch (const std::exception& thrown) {
    context.reply(failure("cannot read the actor's state: {}", thrown.what()));
  }
  return true;
}

void ShellTap::after(Actor& /*actor*/, const Envelope& mail, Context& context) {
  if (!tailing_.load(std::memory_order_relaxed)) return;
  const std::lock_guard lock(mutex_);
  for (auto& [session, tail] : tails_) {
    if (tail.ended || !tail.subject.covers(context.self())) continue;
    keep(tail, mail, context);
    for (const Effect& effect : context.effects()) {
      const auto* send = std::get_if<effect::Send>(&effect);
      if (send == nullptr) continue;
      // Mail between two that are tailed is kept once, when it arrives.
      const Address& to = send->envelope.to;
      const bool here = to.member == MemberId::none || to.member == context.self().member;
      if (!here || !tail.subject.covers(to)) keep(tail, send->envelope, context);
    }
  }
}

void ShellTap::keep(Tail& tail, Envelope mail, const Context& context) const {
  const std::size_t size = mail.payload.bytes().size();
  if (tail.kept.size() >= settings_.max_tail_messages ||
      tail.bytes + size > settings_.max_tail_bytes) {
    ++tail.dropped;
    return;
  }
  tail.bytes += size;
  tail.kept.push_back({context.wall_ms(), std::move(mail)});
}

void ShellTap::ended(const Actor& /*actor*/, const Address& address) {
  if (!tailing_) return;
  const std::lock_guard lock(mutex_);
  for (auto& [session, tail] : tails_) {
    if (tail.subject.key && tail.subject.covers(address)) tail.ended = true;
  }
}

void ShellTap::open(std::uint64_t session, const TailSubject& subject, std::uint64_t seen) {
  const std::lock_guard lock(mutex_);
  tails_[session] = {.subject = subject, .released = seen};
  tailing_ = true;
}

ShellTap::Page ShellTap::read(std::uint64_t session, std::uint64_t seen) {
  const std::lock_guard lock(mutex_);
  Tail& tail = tails_.at(session);
  for (; tail.released < seen && !tail.kept.empty(); ++tail.released) {
    tail.bytes -= tail.kept.front().mail.payload.bytes().size();
    tail.kept.pop_front();
  }
  const std::size_t count = std::min(tail.kept.size(), settings_.tail_page_messages);
  return {.messages = {tail.kept.begin(), tail.kept.begin() + static_cast<std::ptrdiff_t>(count)},
          .dropped = tail.dropped,
          .rest = tail.kept.size() - count,
          .ended = tail.ended};
}

void ShellTap::close(std::uint64_t session) {
  const std::lock_guard lock(mutex_);
  tails_.erase(session);
  tailing_ = !tails_.empty();
}

}  // namespace mesh
