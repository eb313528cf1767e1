// One copy's ends of its channels. An output keeps each message until it has been consumed, and an
// input counts what has been, so whatever is sent again is known for a repeat.
#pragma once

#include <deque>
#include <map>
#include <optional>

#include "base/actor.hpp"
#include "schema/orders.hpp"
#include "services/spec.hpp"

namespace mesh {

class Channels {
 public:
  /// With `complete`, a channel that is not listed has been removed. Otherwise the list may be
  /// older than the view.
  void connect(const std::vector<msg::ChannelEnd>& ends, bool complete);

  /// Whether the other end of the channel is on that member.
  bool ends_on(ChannelId channel, MemberId member) const;
  void take(msg::ChannelData data, Context& context);
  void take(const msg::ChannelAck& ack, Instant now);
  void take(msg::RunnerTurn& turn, Context& context);

  /// Tells the runner of changes in room, and with `running` gives it what has arrived.
  void feed(const Address& runner, bool running, Context& context);
  /// Sends what is new or overdue, and says when that is next to be done.
  Instant transmit(InstanceId lineage, Context& context);
  /// The runner has dropped what it had not consumed.
  void take_back();

  void save(msg::Traffic& traffic) const;
  void restore(msg::Traffic traffic, InstanceId lineage);

  MESH_STATE(ends_, outputs_, inputs_, runner_knows_)

 private:
  struct Output {
    /// The number of the first message that is kept.
    std::uint64_t base = 0;
    std::deque<Bytes> messages;
    std::uint64_t bytes = 0;
    /// All that this copy's runner has sent, which its limits are counted from.
    std::uint64_t made = 0;
    std::uint64_t made_bytes = 0;
    /// How many of `messages` are on their way to `peer`.
    std::uint64_t sent = 0;
    InstanceId peer = InstanceId::none;
    InstanceId lineage = InstanceId::none;
    Instant resend_at;
    unsigned resends = 0;

    MESH_STATE(base, messages, bytes, made, made_bytes, sent, peer, lineage, resend_at, resends)
  };
  struct Input {
    InstanceId lineage = InstanceId::none;
    std::uint64_t consumed = 0;
    /// From `consumed` on. The first `given` are with the runner.
    std::deque<Bytes> messages;
    std::uint64_t given = 0;
    /// With the runner too, from before the producer or this service lost state.
    std::uint64_t uncounted = 0;
    Address producer;

    MESH_STATE(lineage, consumed, messages, given, uncounted, producer)
  };

  static void acknowledge(ChannelId id, const Input& input, Context& context);

  std::vector<msg::ChannelEnd> ends_;
  std::map<ChannelId, Output> outputs_;
  std::map<ChannelId, Input> inputs_;
  bool runner_knows_ = false;
};

}  // namespace mesh
