// Queues calls, and keeps each answer until its caller has it.
#include "services/calls.hpp"

#include <algorithm>

#include "services/settings.hpp"

namespace mesh {
namespace {

constexpr std::string_view dropped_answer =
    "the call was applied, but its answer was lost on the way and was too large to keep";

}  // namespace

bool Calls::Call::repeats(const Call& other) const {
  return caller == other.caller && call.serial == other.call.serial &&
         call.session == other.call.session;
}

void Calls::take(MemberId caller, msg::RoutedCall call) {
  Call fresh{caller, std::move(call)};
  if (waiting_.size() >= service_settings.waiting_calls ||
      waiting_bytes_ >= service_settings.waiting_call_bytes ||
      std::any_of(waiting_.begin(), waiting_.end(),
                  [&](auto& one) { return one.repeats(fresh); }) ||
      std::any_of(given_.begin(), given_.end(),
                  [&](auto& one) { return one.second.repeats(fresh); })) {
    return;
  }
  settle(fresh);
  waiting_bytes_ += fresh.call.bytes.size();
  waiting_.push_back(std::move(fresh));
}

bool Calls::settle(const Call& call) {
  Caller& caller = callers_[call.caller];
  if (call.call.session < caller.session) return false;
  const bool restarted = call.call.session > caller.session;
  caller.session = call.call.session;
  caller.settled = restarted ? call.call.settled : std::max(caller.settled, call.call.settled);
  auto& answers = caller.answers;
  while (!answers.empty() && (restarted || answers.begin()->first < caller.settled)) {
    recorded_bytes_ -= answers.begin()->second.bytes.size();
    answers.erase(answers.begin());
  }
  return call.call.serial >= caller.settled;
}

void Calls::feed(const Address& runner, Context& context) {
  while (!waiting_.empty() && given_.size() < service_settings.calls_in_runner) {
    Call next = std::move(waiting_.front());
    waiting_.pop_front();
    waiting_bytes_ -= next.call.bytes.size();
    if (!settle(next)) continue;
    const auto& answers = callers_.at(next.caller).answers;
    if (const auto known = answers.find(next.call.serial); known != answers.end()) {
      context.send(remote(next.caller, Role::switchboard), known->second);
      continue;
    }
    context.send(runner, msg::RunnerCall{.call = ++last_token_, .bytes = next.call.bytes});
    given_.emplace(last_token_, std::move(next));
  }
}

void Calls::answered(msg::RunnerAnswer answer, bool permitted, Context& context) {
  const auto given = given_.extract(answer.call);
  if (!given) return;
  const Call& call = given.mapped();
  msg::RoutedAnswer routed{.session = call.call.session,
                           .serial = call.call.serial,
                           .refused = answer.refused,
                           .bytes = std::move(answer.bytes)};
  if (permitted && !answer.late) context.send(remote(call.caller, Role::switchboard), routed);
  if (settle(call)) record(callers_.at(call.caller), std::move(routed));
}

void Calls::record(Caller& caller, msg::RoutedAnswer answer) {
  recorded_bytes_ += answer.bytes.size();
  const std::uint64_t serial = answer.serial;
  caller.answers[serial] = std::move(answer);
  while (recorded_bytes_ > service_settings.recorded_answer_bytes) {
    msg::RoutedAnswer* largest = &caller.answers.at(serial);
    for (auto& [member, one] : callers_) {
      for (auto& [number, kept] : one.answers) {
        if (kept.bytes.size() > largest->bytes.size()) largest = &kept;
      }
    }
    if (largest->bytes.size() <= dropped_answer.size()) return;
    recorded_bytes_ -= largest->bytes.size() - dropped_answer.size();
    largest->refused = true;
    largest->bytes = to_bytes(as_bytes(dropped_answer));
  }
}

void Calls::take_back() {
  while (!given_.empty()) {
    Call last = std::move(given_.extract(std::prev(given_.end())).mapped());
    waiting_bytes_ += last.call.bytes.size();
    waiting_.push_front(std::move(last));
  }
}

void Calls::tell_callers(const Payload& news, Context& context) const {
  for (const auto& [member, caller] : callers_) {
    context.send(remote(member, Role::switchboard), news);
  }
}

std::vector<msg::CallerRecord> Calls::records() const {
  std::vector<msg::CallerRecord> all;
  for (const auto& [member, caller] : callers_) {
    all.push_back({.member = member, .session = caller.session, .settled = caller.settled});
    for (const auto& [serial, answer] : caller.answers) all.back().answers.push_back(answer);
  }
  return all;
}

void Calls::restore(const std::vector<msg::CallerRecord>& records) {
  // Waiting calls say again whatever they had said of their callers, when their turns come.
  for (const msg::CallerRecord& kept : records) {
    Caller& caller = callers_[kept.member] = {.session = kept.session, .settled = kept.settled};
    for (const msg::RoutedAnswer& answer : kept.answers) record(caller, answer);
  }
}

}  // namespace mesh
