// A program's ends of its channels: what waits to be delivered, and what it has sent and consumed.
#pragma once

#include <mesh/service.h>

#include <deque>
#include <optional>
#include <string_view>
#include <vector>

#include "base/bytes.hpp"
#include "schema/runner.hpp"

namespace mesh::worker {

class ChannelEnds {
 public:
  struct Delivery {
    const char* channel = nullptr;
    Bytes bytes;
  };

  /// Keeps the counts and the messages of the channels that stay.
  void replace(msg::RunnerChannels channels);
  void queue(msg::RunnerDeliver deliver);
  void drop_waiting();

  /// Null past the last.
  const mesh_channel* describe(std::size_t index) const;
  bool has_room(std::string_view output) const;
  bool all_have_room() const;
  bool send(std::string_view output, ByteView message);
  /// While it is on, each output takes its next message even if it is full.
  void set_spare_room(bool spare);

  bool has_waiting() const;
  /// Takes the inputs in turn, and counts the message as consumed.
  std::optional<Delivery> take_waiting();

  /// Whether `take_news` has anything, and whether it has enough to fill a frame well.
  bool has_news() const { return news_bytes_ > 0; }
  bool has_much_news() const;
  /// What has been sent and consumed since the last call.
  msg::RunnerTurn take_news();

 private:
  struct End {
    msg::RunnerChannel channel;
    mesh_channel described{};
    std::uint64_t sent_messages = 0;
    std::uint64_t sent_bytes = 0;
    std::vector<msg::ChannelMessage> sent;
    std::deque<Bytes> waiting;
    std::uint64_t consumed = 0;
    bool spare = false;

    bool has_room() const {
      return spare || (sent_messages < channel.message_limit && sent_bytes < channel.byte_limit);
    }
  };

  End* find(msg::ChannelId id, bool output);
  std::optional<std::size_t> output_with_room(std::string_view name) const;

  std::vector<End> ends_;
  std::size_t last_delivered_ = 0;
  /// About the size of the news when encoded.
  std::size_t news_bytes_ = 0;
};

}  // namespace mesh::worker
