// The inputs of an open job, on their way to the fleet and back.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "client/client.hpp"

namespace mesh::cli {

/// For commands that feed a job: they outwait a restart or a lost quorum that lasts this long.
constexpr ClientSettings feeding_settings{.absence = 60s};

/// Commits one part, which may be empty if it closes the job. Returns its first item's position.
Result<std::uint64_t> add_part(Client& client, JobId job, std::string_view shared,
                               std::span<const std::string_view> items, bool close = false);

/// Gives the input at a position if it could be a line of --each-line: short, and with no NUL.
using ReadValue = std::function<Result<std::optional<std::string>>(std::uint64_t position)>;

/// The client must outlive the result.
ReadValue value_reader(Client& client, JobId job);

}  // namespace mesh::cli
