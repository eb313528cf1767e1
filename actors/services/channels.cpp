// Carries messages from one program's runner to another's, in order and once.
#include "services/channels.hpp"

#include <algorithm>

#include "services/limits.hpp"
#include "services/settings.hpp"

namespace mesh {
namespace {

/// The messages from `next` on that make one batch. Moves `next` past them.
std::vector<msg::ChannelMessage> batch(const std::deque<Bytes>& messages, std::uint64_t& next) {
  std::vector<msg::ChannelMessage> taken;
  std::size_t bytes = 0;
  for (; next < messages.size() && bytes < service_settings.channel_batch_bytes; ++next) {
    bytes += messages[next].size();
    taken.push_back({.bytes = messages[next]});
  }
  return taken;
}

std::uint64_t room(std::uint64_t limit, std::uint64_t used) {
  return limit - std::min(limit, used);
}

}  // namespace

void Channels::connect(const std::vector<msg::ChannelEnd>& ends, bool complete) {
  if (ends != ends_) runner_knows_ = false;
  ends_ = ends;
  for (const msg::ChannelEnd& end : ends_) {
    if (end.output) {
      outputs_[end.id];
    } else {
      inputs_[end.id];
    }
  }
  if (!complete) return;
  const auto removed = [&](const auto& entry) {
    return std::none_of(ends_.begin(), ends_.end(),
                        [&](auto& end) { return end.id == entry.first; });
  };
  std::erase_if(outputs_, removed);
  std::erase_if(inputs_, removed);
}

bool Channels::ends_on(ChannelId channel, MemberId member) const {
  return std::any_of(ends_.begin(), ends_.end(), [&](const msg::ChannelEnd& end) {
    return end.id == channel && end.peer_member == member;
  });
}

void Channels::take(msg::ChannelData data, Context& context) {
  const auto found = inputs_.find(data.channel);
  if (found == inputs_.end() || data.lineage < found->second.lineage) return;
  Input& input = found->second;
  if (data.lineage > input.lineage || data.base > input.consumed) {
    input = {
        .lineage = data.lineage, .consumed = data.base, .uncounted = input.uncounted + input.given};
  }
  input.producer = context.sender();
  const std::uint64_t end = input.consumed + input.messages.size();
  if (data.first > end) return;
  for (std::uint64_t at = end - data.first;
       at < data.messages.size() && input.messages.size() < service_limits::channel_capacity;
       ++at) {
    input.messages.push_back(std::move(data.messages[at].bytes));
  }
  if (data.base < input.consumed) acknowledge(data.channel, input, context);
}

void Channels::take(const msg::ChannelAck& ack, Instant now) {
  const auto found = outputs_.find(ack.channel);
  if (found == outputs_.end() || ack.lineage != found->second.lineage) return;
  Output& output = found->second;
  while (output.base < ack.consumed && !output.messages.empty()) {
    output.bytes -= output.messages.front().size();
    output.messages.pop_front();
    ++output.base;
    output.sent -= std::min<std::uint64_t>(output.sent, 1);
    output.resends = 0;
    output.resend_at = now + service_settings.first_channel_retry;
    runner_knows_ = false;
  }
}

void Channels::take(msg::RunnerTurn& turn, Context& context) {
  for (msg::RunnerSent& sent : turn.sent) {
    const auto found = outputs_.find(sent.channel);
    if (found == outputs_.end()) continue;
    Output& output = found->second;
    for (msg::ChannelMessage& message : sent.messages) {
      ++output.made;
      output.made_bytes += message.bytes.size();
      output.bytes += message.bytes.size();
      output.messages.push_back(std::move(message.bytes));
    }
  }
  for (const msg::RunnerConsumed& consumed : turn.consumed) {
    const auto found = inputs_.find(consumed.channel());
    if (found == inputs_.end()) continue;
    Input& input = found->second;
    const std::uint64_t skipped = std::min(consumed.count(), input.uncounted);
    const std::uint64_t count = std::min(consumed.count() - skipped, input.given);
    input.uncounted -= skipped;
    input.given -= count;
    input.consumed += count;
    input.messages.erase(input.messages.begin(),
                         input.messages.begin() + static_cast<std::ptrdiff_t>(count));
    if (count > 0) acknowledge(consumed.channel(), input, context);
  }
}

void Channels::acknowledge(ChannelId id, const Input& input, Context& context) {
  context.send(
      input.producer,
      msg::ChannelAck{.channel = id, .lineage = input.lineage, .consumed = input.consumed});
}

void Channels::feed(const Address& runner, bool running, Context& context) {
  if (!std::exchange(runner_knows_, true)) {
    msg::RunnerChannels all;
    for (const msg::ChannelEnd& end : ends_) {
      all.channels.push_back({.id = end.id, .name = end.name, .output = end.output});
      if (!end.output) continue;
      const Output& output = outputs_.at(end.id);
      all.channels.back().message_limit = output.made + room(end.capacity, output.messages.size());
      all.channels.back().byte_limit =
          output.made_bytes + room(service_limits::channel_bytes, output.bytes);
    }
    context.send(runner, all);
  }
  if (!running) return;
  for (auto& [id, input] : inputs_) {
    while (input.given < input.messages.size()) {
      context.send(runner, msg::RunnerDeliver{.channel = id,
                                              .messages = batch(input.messages, input.given)});
    }
  }
}

Instant Channels::transmit(InstanceId lineage, Context& context) {
  Instant due = Instant::max();
  for (const msg::ChannelEnd& end : ends_) {
    if (!end.output || end.peer == InstanceId::none) continue;
    Output& output = outputs_.at(end.id);
    output.lineage = lineage;
    if (std::exchange(output.peer, end.peer) != end.peer) {
      output.sent = output.resends = 0;
    } else if (output.sent > 0 && context.now() >= output.resend_at) {
      output.sent = 0;
      ++output.resends;
    }
    if (output.sent == 0) {
      output.resend_at =
          context.now() + backed_off(service_settings.first_channel_retry, output.resends,
                                     service_settings.longest_channel_retry);
    }
    while (output.sent < output.messages.size()) {
      msg::ChannelData data{.channel = end.id,
                            .lineage = lineage,
                            .base = output.base,
                            .first = output.base + output.sent};
      data.messages = batch(output.messages, output.sent);
      context.send(remote(end.peer_member, Role::service, raw(end.peer)), data);
    }
    if (output.sent > 0) due = std::min(due, output.resend_at);
  }
  return due;
}

void Channels::take_back() {
  for (auto& [id, input] : inputs_) input.given = input.uncounted = 0;
}

void Channels::save(msg::Traffic& traffic) const {
  for (const auto& [id, output] : outputs_) {
    traffic.outputs.push_back({.channel = id, .base = output.base});
    for (const Bytes& message : output.messages) {
      traffic.outputs.back().messages.push_back({.bytes = message});
    }
  }
  for (const auto& [id, input] : inputs_) {
    traffic.inputs.push_back({.channel = id, .lineage = input.lineage, .base = input.consumed});
  }
}

void Channels::restore(msg::Traffic traffic, InstanceId lineage) {
  for (msg::ChannelData& kept : traffic.outputs) {
    Output& output = outputs_[kept.channel] = {.base = kept.base, .lineage = lineage};
    for (msg::ChannelMessage& message : kept.messages) {
      output.bytes += message.bytes.size();
      output.messages.push_back(std::move(message.bytes));
    }
  }
  for (const msg::ChannelData& kept : traffic.inputs) {
    inputs_[kept.channel] = {.lineage = kept.lineage, .consumed = kept.base};
  }
  runner_knows_ = false;
}

}  // namespace mesh
