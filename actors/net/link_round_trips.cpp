// Times pings on the control connections, for the monitor.
#include <algorithm>

#include "net/link.hpp"

namespace mesh {

/// Answers with what is known, and pings those that were pinged longest ago, for the next answer.
void Link::on(const msg::RoundTripsQuery& /*query*/, Context& context) {
  msg::RoundTrips trips;
  std::vector<std::pair<Instant, Connection>> due;
  for (const auto& [member, route] : routes_) {
    const Channel* channel = find(route.control.open);
    if (channel == nullptr) continue;
    if (channel->round_trip) {
      trips.peers.emplace_back(member, static_cast<std::uint64_t>(*channel->round_trip / 1us));
    }
    if (!channel->pinged_at || context.now() - *channel->pinged_at >= settings_.ping_every) {
      due.emplace_back(channel->pinged_at.value_or(Instant{}), channel->id);
    }
  }
  context.reply(trips);
  std::sort(due.begin(), due.end());
  due.resize(std::min(due.size(), settings_.max_pings));
  for (const auto& [last, connection] : due) {
    Channel& channel = channels_.at(connection);
    channel.pinged_at = context.now();
    channel.ping = next_serial(context);
    say(channel, msg::LinkPing{.serial = channel.ping});
  }
}

void Link::time_pong(Channel& channel, std::uint64_t serial, Instant now) {
  if (!channel.pinged_at || serial == 0 || serial != channel.ping) return;
  channel.ping = 0;
  channel.round_trip = now - *channel.pinged_at;
}

}  // namespace mesh
