// Tells the shell of the link's connections, and of the lanes that lack one.
#include "net/link.hpp"

namespace mesh {

msg::ShellLinks Link::report() const {
  // In the order of Phase.
  constexpr std::array phases{"securing", "greeting", "contested", "admitting",
                              "open",     "vouching", "serving"};
  const auto describe = [&](const Channel& channel, msg::ShellLink& link) {
    link.state = phases.at(static_cast<std::size_t>(channel.phase));
    link.sent_bytes = channel.tls.sent_bytes();
    link.received_bytes = channel.tls.received_bytes();
    link.unsent_bytes += sockets().unsent(channel.id);
  };
  msg::ShellLinks report;
  std::set<Connection> told;
  for (const auto& [member, route] : routes_) {
    for (const bool bulk : {false, true}) {
      const Lane& lane = bulk ? route.bulk : route.control;
      msg::ShellLink link{.peer = member,
                          .address = route.address,
                          .bulk = bulk,
                          .state = lane.dial != 0 ? "dialling" : "down",
                          .unsent_bytes = lane.outbox.size()};
      const auto channel = channels_.find(lane.open != Connection::none ? lane.open : lane.attempt);
      if (channel != channels_.end()) {
        describe(channel->second, link);
        told.insert(channel->first);
      } else if (lane.outbox.empty() && (bulk || !route.wanted)) {
        continue;
      }
      report.links.push_back(std::move(link));
    }
  }
  for (const auto& [connection, channel] : channels_) {
    if (told.contains(connection)) continue;
    report.links.push_back(
        {.peer = channel.lane.member, .address = channel.hello.address, .bulk = channel.lane.bulk});
    describe(channel, report.links.back());
  }
  return report;
}

}  // namespace mesh
