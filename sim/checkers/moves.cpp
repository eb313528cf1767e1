// Watches runners and service actors while their views move.
#include "checkers/moves.hpp"

#include <algorithm>

#include "services/settings.hpp"

namespace mesh::sim {
namespace {

const msg::MovePart& part_of(const Move& move, ServiceId service) {
  const auto& parts = move.record.parts;
  return *std::find_if(parts.begin(), parts.end(),
                       [&](const msg::MovePart& part) { return part.service == service; });
}

const Copy* copy_on(const Host& host, InstanceId instance) {
  const auto copy = host.copies.find(instance);
  return copy == host.copies.end() ? nullptr : copy->second.get();
}

}  // namespace

bool is_for_gain(const msg::MoveRecord& move) {
  return move.why.find("for a gain") != std::string::npos;
}

void Moves::on_step(const Step& step) {
  const Payload& mail = step.mail.payload;
  if (step.self.role == Role::runner) check_served(step);
  if (mail.is<msg::RunnerRestore>()) check_restore_order(step);
  if (mail.is<msg::ServiceNews>()) check_new_moves();
  if (const auto round = mail.as<msg::ServiceRound>(); round && round->final) {
    check_stop_order(step, records_.moves().at(round->move));
  }
}

void Moves::check_served(const Step& step) {
  step.each_sent<msg::ViewChunk>([&](const Address& to, const auto&) {
    const MemberId member = to.member == MemberId::none ? step.host.id() : to.member;
    for (const auto& [id, move] : records_.moves()) {
      const auto& parts = move.record.parts;
      const auto is_from_here = [&](const auto& part) { return raw(part.from) == step.self.key; };
      if (move.record.target == member && std::any_of(parts.begin(), parts.end(), is_from_here)) {
        return;
      }
    }
    world_.fail(fmt::format("instance {} serves its view to member {}, which no move names",
                            step.self.key, raw(member)));
  });
}

void Moves::check_stop_order(const Step& step, const Move& move) {
  if (move.handed_over) return;
  for (const msg::ChannelRecord& channel : move.channels) {
    const Copy* producer = copy_on(step.host, part_of(move, channel.from).from);
    if (raw(part_of(move, channel.to).from) == step.self.key && producer != nullptr &&
        producer->running) {
      world_.fail(fmt::format("the consumer of {} is stopped before its producer", channel.name));
    }
  }
}

void Moves::check_restore_order(const Step& step) {
  for (const auto& [id, move] : records_.moves()) {
    for (const msg::ChannelRecord& channel : move.channels) {
      if (raw(part_of(move, channel.from).instance.front().id) != step.self.key) continue;
      const Copy* consumer = copy_on(step.host, part_of(move, channel.to).instance.front().id);
      if (consumer != nullptr && !consumer->whole) {
        world_.fail(
            fmt::format("the producer of {} is restored before its consumer", channel.name));
      }
    }
  }
}

void Moves::check_new_moves() {
  // The leader's clock may run fast.
  const Duration cool_down = service_settings.cool_down * 9 / 10;
  const auto& moves = records_.moves();
  for (auto one = moves.upper_bound(checked_); one != moves.end(); ++one) {
    checked_ = one->first;
    const Move& move = one->second;
    if (!is_for_gain(move.record)) continue;
    if (move.while_paused) world_.fail("a service is moved for a gain while that is paused");
    for (const msg::MovePart& part : move.record.parts) {
      const auto [last, is_first] = moved_for_gain_.try_emplace(part.service, move.begun);
      if (!is_first && move.begun - std::exchange(last->second, move.begun) < cool_down) {
        world_.fail(fmt::format("service {} is moved for a gain twice within its cool-down",
                                raw(part.service)));
      }
    }
  }
}

}  // namespace mesh::sim
