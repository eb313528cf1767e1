// The calls, deliveries and steps of a simulated program.
#include <algorithm>

#include "world/runner.hpp"

namespace mesh::sim {

void Runner::on(const msg::RunnerChannels& channels, Context& /*context*/) {
  channels_ = channels.channels;
}

void Runner::on(const msg::RunnerCall& call, Context& /*context*/) {
  expect(!copy_->is_command && call.call != 0, "was given a call that it cannot take");
  expect(!copy_->seat || copy_->seat->rank == 0, "was given a call, and is not rank 0");
  calls_.push_back(call);
}

void Runner::on(const msg::RunnerDeliver& deliver, Context& /*context*/) {
  for (const msg::ChannelMessage& message : deliver.messages) {
    deliveries_.push_back({deliver.channel, word_at(message.bytes, 0)});
  }
}

Duration Runner::work_length() {
  const double usual_s =
      static_cast<double>(conduct_.work_us) / 1e6 * host_.slowness * std::max(1.0, host_.demand());
  return world_.random().between(from_seconds(usual_s * 0.8), from_seconds(usual_s * 1.2));
}

void Runner::work(Context& context) {
  if (call_ends_ || !copy_->acts_at(context.now())) return;
  msg::RunnerTurn turn;
  std::map<ChannelId, std::uint64_t> consumed;
  while (!deliveries_.empty() && has_room()) {
    const Delivery delivery = deliveries_.front();
    deliveries_.pop_front();
    change({.input = delivery.channel, .message = delivery.message});
    ++consumed[delivery.channel];
    send_on_outputs(turn);
    // The rest may meet a freeze.
    if (world_.random().one_in(4)) {
      context.after(work_length(), msg::Tick{});
      break;
    }
  }
  for (const auto& [channel, count] : consumed) turn.consumed.emplace_back(channel, count);
  if (!consumed.empty()) context.send(service_, turn);
  if (!calls_.empty()) return start_call(context);
  if (step_ && (hurried_ || (step_is_due_ && has_room()))) take_rank_step(context);
}

void Runner::start_call(Context& context) {
  const msg::RunnerCall call = std::move(calls_.front());
  calls_.pop_front();
  const std::uint64_t number = word_at(call.bytes, 0);
  change({.call = number});
  if (std::exchange(host_.dooms_a_copy, false)) {
    return fail(msg::Trouble::crashed, "it was meant to", call.call, context);
  }
  msg::RunnerAnswer answer{.call = call.call, .refused = is_refused(number)};
  answer.bytes = answer.refused ? to_bytes(as_bytes("it was meant to"))
                                : from_words({number, copy_->view->chain()});
  const Duration length = work_length() + std::exchange(host_.next_call_hangs, {});
  call_ends_ = context.now() + length;
  ++measured_.calls;
  measured_.call_ns += static_cast<std::uint64_t>(length.count());
  later(
      length,
      [this, answer](Context& afterwards) mutable {
        call_ends_.reset();
        answer.late = afterwards.now() >= permit_;
        afterwards.send(service_, msg::RunnerTurn{.answers = {answer}});
      },
      context);
}

void Runner::take_steps(Context& context) {
  if (call_ends_ || !copy_->acts_at(context.now())) return;
  if (std::exchange(host_.dooms_a_copy, false)) {
    return fail(msg::Trouble::crashed, "it was meant to", 0, context);
  }
  if (conduct_.period_ms == 0 || copy_->seat) return;
  msg::RunnerTurn turn;
  for (std::uint64_t step = 0; step < conduct_.burst && has_room(); ++step) {
    change({});
    if (world_.services_produce) send_on_outputs(turn);
    ++measured_.steps;
    measured_.step_ns += static_cast<std::uint64_t>(work_length().count());
  }
  if (!turn.sent.empty()) context.send(service_, turn);
}

bool Runner::has_room() const {
  return std::all_of(channels_.begin(), channels_.end(), [&](const msg::RunnerChannel& channel) {
    const std::uint64_t sent = sent_.contains(channel.id) ? sent_.at(channel.id) : 0;
    return !channel.output ||
           (sent < channel.message_limit && sent * sizeof sent < channel.byte_limit);
  });
}

void Runner::send_on_outputs(msg::RunnerTurn& turn) {
  for (const msg::RunnerChannel& channel : channels_) {
    if (!channel.output) continue;
    auto sent = std::find_if(turn.sent.begin(), turn.sent.end(),
                             [&](const auto& one) { return one.channel == channel.id; });
    if (sent == turn.sent.end()) sent = turn.sent.insert(sent, {.channel = channel.id});
    sent->messages.push_back({.bytes = from_words({world_.messages_sent[channel.id]++})});
    ++sent_[channel.id];
  }
}

}  // namespace mesh::sim
