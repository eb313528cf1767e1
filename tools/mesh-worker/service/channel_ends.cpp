// Counts a program's messages against its channels' limits.
#include "service/channel_ends.hpp"

#include <algorithm>
#include <utility>

namespace mesh::worker {
namespace {

/// What a message costs in a frame beyond its bytes, at most.
constexpr std::size_t message_overhead_bytes = 24;
constexpr std::size_t much_news_bytes = std::size_t{128} << 10U;
/// More than all the channels of a service hold, and less than a frame.
constexpr std::size_t most_news_bytes = std::size_t{14} << 20U;

}  // namespace

ChannelEnds::End* ChannelEnds::find(msg::ChannelId id, bool output) {
  const auto found = std::find_if(ends_.begin(), ends_.end(), [&](const End& end) {
    return end.channel.id == id && end.channel.output == output;
  });
  return found == ends_.end() ? nullptr : &*found;
}

void ChannelEnds::replace(msg::RunnerChannels channels) {
  std::vector<End> ends(channels.channels.size());
  for (std::size_t index = 0; index < ends.size(); ++index) {
    msg::RunnerChannel& channel = channels.channels[index];
    End& end = ends[index];
    if (End* earlier = find(channel.id, channel.output)) std::swap(end, *earlier);
    end.channel = std::move(channel);
    end.described = {sizeof(mesh_channel), end.channel.name.c_str(), end.channel.output ? 1 : 0};
  }
  ends_ = std::move(ends);
}

void ChannelEnds::queue(msg::RunnerDeliver deliver) {
  End* end = find(deliver.channel, false);
  if (end == nullptr) return;
  for (msg::ChannelMessage& one : deliver.messages) end->waiting.push_back(std::move(one.bytes));
}

void ChannelEnds::drop_waiting() {
  for (End& end : ends_) end.waiting.clear();
}

const mesh_channel* ChannelEnds::describe(std::size_t index) const {
  return index < ends_.size() ? &ends_[index].described : nullptr;
}

std::optional<std::size_t> ChannelEnds::output_with_room(std::string_view name) const {
  const auto found = std::find_if(ends_.begin(), ends_.end(), [&](const End& end) {
    return end.channel.output && end.channel.name == name;
  });
  if (found == ends_.end() || !found->has_room() || news_bytes_ > most_news_bytes) {
    return std::nullopt;
  }
  return static_cast<std::size_t>(found - ends_.begin());
}

bool ChannelEnds::has_room(std::string_view output) const {
  return output_with_room(output).has_value();
}

bool ChannelEnds::all_have_room() const {
  return std::all_of(ends_.begin(), ends_.end(),
                     [](const End& end) { return !end.channel.output || end.has_room(); });
}

bool ChannelEnds::send(std::string_view output, ByteView message) {
  const std::optional<std::size_t> index = output_with_room(output);
  if (!index || message.size() > MESH_MAX_MESSAGE_BYTES) return false;
  End& end = ends_[*index];
  end.spare = false;
  ++end.sent_messages;
  end.sent_bytes += message.size();
  end.sent.push_back({.bytes = to_bytes(message)});
  news_bytes_ += message.size() + message_overhead_bytes;
  return true;
}

void ChannelEnds::set_spare_room(bool spare) {
  for (End& end : ends_) end.spare = spare;
}

bool ChannelEnds::has_waiting() const {
  return std::any_of(ends_.begin(), ends_.end(),
                     [](const End& end) { return !end.waiting.empty(); });
}

std::optional<ChannelEnds::Delivery> ChannelEnds::take_waiting() {
  for (std::size_t tried = 0; tried < ends_.size(); ++tried) {
    last_delivered_ = (last_delivered_ + 1) % ends_.size();
    End& end = ends_[last_delivered_];
    if (end.waiting.empty()) continue;
    Delivery delivery{end.described.name, std::move(end.waiting.front())};
    end.waiting.pop_front();
    if (end.consumed++ == 0) news_bytes_ += sizeof(msg::RunnerConsumed);
    return delivery;
  }
  return std::nullopt;
}

bool ChannelEnds::has_much_news() const {
  return news_bytes_ >= much_news_bytes;
}

msg::RunnerTurn ChannelEnds::take_news() {
  msg::RunnerTurn turn;
  for (End& end : ends_) {
    if (!end.sent.empty()) {
      turn.sent.push_back({.channel = end.channel.id, .messages = std::exchange(end.sent, {})});
    }
    if (end.consumed > 0)
      turn.consumed.emplace_back(end.channel.id, std::exchange(end.consumed, 0));
  }
  news_bytes_ = 0;
  return turn;
}

}  // namespace mesh::worker
