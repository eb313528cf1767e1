// What the commands about the policy share.
#pragma once

#include "commands/command.hpp"
#include "schema/policy_book.hpp"

namespace mesh::cli {

/// Of version 0 if none was applied.
Result<msg::Policy> fetch_policy(Client& client);

/// The queues with their shares, and the limits and resources in use.
Result<Record> queues_record(Client& client);

std::vector<Command> policy_commands();
Command queues_command();
Command resource_command();
Command usage_command();

}  // namespace mesh::cli
