// Tells a user early that something is another's, where no request would be refused for it.
#pragma once

#include <string>
#include <string_view>

#include "client/client.hpp"

namespace mesh::cli {

/// `thing` is as in "job 3".
Result<> check_own(Client& client, std::string_view thing, const std::string& owner);

}  // namespace mesh::cli
