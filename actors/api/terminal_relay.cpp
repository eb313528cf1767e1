// Matches answers to requests, and counts down the silence of both sides.
#include "api/terminal_relay.hpp"

#include "base/error.hpp"
#include "exec/terminal_settings.hpp"
#include "schema/api.hpp"
#include "schema/jobs.hpp"

namespace mesh {
namespace {

constexpr Duration tick = 500ms;

msg::Answer wrap(const Payload& answer) {
  return {.kind = answer.kind(), .body = answer.copy()};
}

}  // namespace

Payload for_relay(const Payload& request, const Caller& caller, MemberId member) {
  msg::TerminalRequest named = request.as<msg::TerminalRequest>().value();
  named.user = caller.user;
  named.runs_member = caller.runs_member;
  named.member = member;
  return named;
}

void TerminalRelay::receive(const Envelope& mail, Context& context) {
  if (const auto request = mail.payload.as<msg::TerminalRequest>()) {
    on_request(*request, mail.payload, context);
  } else if (mail.payload.is<msg::Tick>()) {
    on_tick(context);
  } else if (mail.from.role == Role::desk) {
    on_cancelled(mail.payload, context);
  } else {
    on_answer(mail.payload, context);
  }
  if ((!requests_.empty() || !waiting_.empty()) && !std::exchange(tick_set_, true)) {
    context.after(tick, msg::Tick{});
  }
}

void TerminalRelay::on_request(const msg::TerminalRequest& request, const Payload& payload,
                               Context& context) {
  const std::pair key{request.job, request.user};
  if (request.start != 0) waiting_.erase(key);
  if (request.step == msg::TerminalStep::wait) {
    // A job that is not watched ends once its worker has waited for the client in vain.
    const bool room =
        waiting_.size() < terminal_settings.max_waiting_jobs || waiting_.contains(key);
    if (request.start == 0 && room) {
      waiting_[key] = {request.runs_member, context.now() + terminal_settings.patience};
    }
    context.reply(wrap(msg::TerminalReply{}));
    return;
  }
  if (requests_.size() >= terminal_settings.max_requests) {
    context.reply(wrap(unavailable("this member is at its limit of {} requests for terminals",
                                   terminal_settings.max_requests)));
    return;
  }
  const std::uint64_t tag = serials_.next(context);
  requests_[tag] = {context.asker(), request.member, context.now() + terminal_settings.silence};
  context.send(remote(request.member, Role::executor), payload, tag);
}

void TerminalRelay::on_answer(const Payload& answer, Context& context) {
  const auto request = requests_.find(context.tag());
  if (request == requests_.end() || request->second.member != context.sender().member) return;
  context.answer(request->second.asker, wrap(answer));
  requests_.erase(request);
}

void TerminalRelay::on_cancelled(const Payload& answer, const Context& context) {
  const auto wrapped = answer.as<msg::Answer>();
  if (!wrapped) return;
  const auto refusal = Payload{wrapped->kind, wrapped->body}.as<msg::Failure>();
  if (refusal && refusal->fault == Fault::unavailable) return;
  std::erase_if(waiting_, [&](const auto& one) { return one.second.cancelling == context.tag(); });
}

void TerminalRelay::on_tick(Context& context) {
  tick_set_ = false;
  // Later requests have later deadlines.
  while (!requests_.empty() && requests_.begin()->second.deadline <= context.now()) {
    context.answer(requests_.extract(requests_.begin()).mapped().asker,
                   wrap(unavailable("the member that runs it does not answer")));
  }
  for (auto& [key, waiting] : waiting_) {
    if (waiting.deadline > context.now()) continue;
    waiting.deadline = context.now() + terminal_settings.patience;
    waiting.cancelling = serials_.next(context);
    const Payload cancel = msg::CancelJob{.job = key.first, .reason = "its client was lost"};
    const msg::Ask ask{.kind = cancel.kind(),
                       .body = cancel.copy(),
                       .user = key.second,
                       .runs_member = waiting.runs_member};
    context.send(local(Role::desk), ask, waiting.cancelling);
  }
}

}  // namespace mesh
