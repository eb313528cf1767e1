// Compares what programs consume with what programs have sent.
#include "checkers/channels.hpp"

#include <algorithm>

namespace mesh::sim {

/// A consumer that has lost state goes on from another place. A producer may go back to what its
/// checkpoint still owed, and then skips what its lost self had sent.
std::uint64_t Channels::breaks_allowed(const msg::ChannelRecord& channel) const {
  return records_.losses(channel.to) + 2 * records_.losses(channel.from);
}

void Channels::on_copy_change(const Copy& copy, const Change& change) {
  for (const auto& [id, output] : records_.channels()) {
    if (change.overfills && output.from == records_.instances().at(copy.instance).service) {
      ++flows_[id].spare;
    }
  }
  const auto channel = records_.channels().find(change.input);
  if (channel == records_.channels().end()) return;
  Flow& flow = flows_[change.input];
  if (records_.instances().at(copy.instance).service != channel->second.to) {
    world_.fail(fmt::format("channel {} has reached the wrong service", channel->second.name));
  }
  if (change.message != flow.next && ++flow.breaks > breaks_allowed(channel->second)) {
    world_.fail(fmt::format("channel {} delivers message {} where {} was due", channel->second.name,
                            change.message, flow.next));
  }
  flow.next = change.message + 1;
}

void Channels::on_step(const Step& step) {
  if (step.self.role != Role::runner && !step.mail.payload.is<msg::ServiceNews>()) return;
  for (const auto& [id, channel] : records_.channels()) {
    Flow& flow = flows_[id];
    flow.capacity = std::max<std::uint64_t>(flow.capacity, channel.capacity);
    if (breaks_allowed(channel) == 0 &&
        world_.messages_sent[id] > flow.next + flow.capacity + flow.spare) {
      world_.fail(fmt::format("channel {} holds more than its capacity", channel.name));
    }
  }
}

bool Channels::drained() const {
  return std::all_of(flows_.begin(), flows_.end(), [&](const auto& flow) {
    const auto channel = records_.channels().find(flow.first);
    if (channel == records_.channels().end()) return true;
    return flow.second.next == world_.messages_sent[flow.first] ||
           flow.second.breaks < breaks_allowed(channel->second);
  });
}

}  // namespace mesh::sim
