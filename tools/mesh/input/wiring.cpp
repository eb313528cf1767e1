// Counts channels and the members of groups, and looks for cycles.
#include "input/wiring.hpp"

#include <algorithm>
#include <deque>
#include <map>

#include "services/limits.hpp"

namespace mesh::cli {
namespace {

/// "a -> b -> c" along the channels, or nothing if there is no way.
std::string way_between(const std::vector<msg::ChannelSpec>& channels, const std::string& start,
                        const std::string& goal) {
  std::map<std::string, std::string> ways{{start, start}};
  for (std::deque<std::string> open{start}; !open.empty(); open.pop_front()) {
    for (const msg::ChannelSpec& channel : channels) {
      if (channel.from != open.front() || ways.contains(channel.to)) continue;
      ways.emplace(channel.to, ways[channel.from] + " -> " + channel.to);
      open.push_back(channel.to);
    }
  }
  return ways[goal];
}

}  // namespace

Result<> check_channel(const Deployment& deployment, const msg::ChannelSpec& channel) {
  std::size_t outputs = 1;
  std::size_t inputs = 1;
  for (const msg::ChannelSpec& other : deployment.channels) {
    if (other.from == channel.from) ++outputs;
    if (other.to == channel.to) ++inputs;
  }
  if (std::max(outputs, inputs) > service_limits::channels) {
    return bad_input("channel {} gives {} more than {} {}; remove one", channel.name,
                     outputs > inputs ? channel.from : channel.to, service_limits::channels,
                     outputs > inputs ? "outputs" : "inputs");
  }
  const std::string back = way_between(deployment.channels, channel.to, channel.from);
  if (back.empty()) return {};
  return bad_input("channel {} closes the cycle {} -> {}, which would stall when full; remove one",
                   channel.name, channel.from, back);
}

Result<> check_group_size(const Deployment& deployment, const std::string& group) {
  if (group.empty()) return {};
  const auto size = std::count_if(deployment.services.begin(), deployment.services.end(),
                                  [&](const ServiceDraft& one) { return one.spec.group == group; });
  if (static_cast<std::size_t>(size) <= service_limits::group_size) return {};
  return bad_input("group {} has more than {} services; split it", group,
                   service_limits::group_size);
}

}  // namespace mesh::cli
