// Performs an actor's effects on paper.
#include "support/stage.hpp"

namespace mesh::test {

void Stage::give(const Payload& payload, Address from, std::uint64_t tag) {
  if (exit) return;
  if (from.member == MemberId::none) from.member = self_.member;
  Context context(self_, now_, start_wall_ms + to_ms(now_ - started_ + wall_ahead), {from, tag});
  actor_.receive({from, self_, tag, payload}, context);
  for (Effect& made : context.effects()) {
    if (auto* send = std::get_if<effect::Send>(&made)) outbox.push_back(std::move(send->envelope));
    if (auto* timer = std::get_if<effect::Timer>(&made)) {
      timers_.emplace(now_ + std::max(timer->delay, Duration::zero()), timer->payload);
    }
    if (auto* spawn = std::get_if<effect::Spawn>(&made)) {
      spawned.push_back(spawn->child);
      outbox.push_back({self_, spawn->child, 0, spawn->first});
    }
    if (auto* watch = std::get_if<effect::Watch>(&made)) watched.push_back(watch->other);
    if (auto* stop = std::get_if<effect::Stop>(&made)) stopped.push_back(stop->other);
    if (auto* end = std::get_if<effect::Exit>(&made)) exit = end->failure;
  }
}

void Stage::pass(Duration time) {
  const Instant until = now_ + time;
  while (!timers_.empty() && timers_.begin()->first <= until) {
    const auto timer = timers_.extract(timers_.begin());
    now_ = timer.key();
    give(timer.mapped(), self_);
  }
  now_ = until;
}

std::optional<Envelope> Stage::take_kind(Kind kind) {
  for (auto place = outbox.begin(); place != outbox.end(); ++place) {
    if (place->payload.kind() != kind) continue;
    Envelope found = std::move(*place);
    outbox.erase(place);
    return found;
  }
  return std::nullopt;
}

}  // namespace mesh::test
