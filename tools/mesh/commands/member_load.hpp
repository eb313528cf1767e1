// How members are doing, as fields for `mesh members`.
#pragma once

#include "client/fleet.hpp"
#include "show/record.hpp"

namespace mesh::cli {

/// Only a leader knows loads. Without one that answers soon there are none, which is no error.
msg::Loads read_loads(Client& client, const Fleet& fleet);

// What is unknown is null.

Field known_share(std::string name, double value);
Value known_bytes(std::int64_t count);
Record load_fields(const Member& member, const Fleet& fleet, const msg::Loads& loads);

}  // namespace mesh::cli
