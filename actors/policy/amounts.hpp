// Named resources and their amounts, as people type them.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>
#include <vector>

#include "base/error.hpp"

namespace mesh {

/// A billion, so that the sum over a million members has room in 64 bits.
constexpr std::uint64_t max_amount_millis = 1'000'000'000'000;
/// On one member, or in one job.
constexpr std::size_t max_named_resources = 32;

/// At most 63 letters, digits, `.`, `_` and `-`, starting with a letter or a digit. `what` is such
/// as "queue".
Result<> check_policy_name(std::string_view what, std::string_view name);

/// Whether it is cpus, mem, gpus or items.
bool is_built_in_resource(std::string_view name);

/// Also refuses the built-in names, and those that would be taken for them.
Result<> check_resource_name(std::string_view name);

/// `4` or `0.25`, in thousandths.
Result<std::uint64_t> parse_amount(std::string_view text);

/// `NAME=N`.
Result<msg::Amount> parse_resource(std::string_view text);

/// Adds or replaces one, in a list that is sorted by name.
void set_amount(std::vector<msg::Amount>& amounts, msg::Amount amount);

/// Refuses a list with a bad name, a name twice, or too much.
Result<> check_amounts(const std::vector<msg::Amount>& amounts);

}  // namespace mesh
