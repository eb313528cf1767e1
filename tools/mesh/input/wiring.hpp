// The rules for joining a deployment's services by channels and into groups.
#pragma once

#include <string>

#include "input/service_draft.hpp"

namespace mesh::cli {

/// Whether `channel` can join those that the deployment has, within the limits and with no cycle.
Result<> check_channel(const Deployment& deployment, const msg::ChannelSpec& channel);

/// An empty name is no group, and passes.
Result<> check_group_size(const Deployment& deployment, const std::string& group);

}  // namespace mesh::cli
