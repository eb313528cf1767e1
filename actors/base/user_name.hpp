// The name by which the fleet knows a local user.
#pragma once

#include <sys/types.h>

#include <string>
#include <string_view>

#include "base/error.hpp"

namespace mesh {

/// The name of user 0, and of no other, whatever the host calls them.
constexpr std::string_view root_user = "root";

/// The decimal uid for a user who has no name. It may wait for a directory server, and fails when
/// that gives no answer.
Result<std::string> user_name(uid_t uid);

/// That of this process, looked up once.
const std::string& own_user_name();

}  // namespace mesh
