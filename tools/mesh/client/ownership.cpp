// Asks the member whom it takes this client for.
#include "client/ownership.hpp"

#include "base/user_name.hpp"
#include "schema/api.hpp"

namespace mesh::cli {

Result<> check_own(Client& client, std::string_view thing, const std::string& owner) {
  if (owner.empty()) return {};
  const auto status = client.ask<msg::Status>(msg::StatusQuery{});
  if (!status) return status.error();
  if (status->user == owner || status->user == root_user) return {};
  return failure("{} belongs to {}, and you are {}; only its owner and root may do this, so ask {}",
                 thing, owner, status->user, owner);
}

}  // namespace mesh::cli
