// A policy as TOML, and the difference in meaning between two.
#pragma once

#include <string>
#include <vector>

#include "schema/policy.hpp"

namespace mesh::cli {

/// A file that means the same, with groups written out and defaults left out.
std::string policy_toml(const msg::Policy& policy);

/// A line for each entry that is added (+) or removed (-), and for each setting that changes (~).
/// None if the two mean the same.
std::vector<std::string> policy_changes(const msg::Policy& before, const msg::Policy& after);

/// Such as "1h30m", and never rounded.
std::string exact_duration(std::uint64_t ms);
/// Such as "TERM".
std::string signal_name(int signal);

// The file's words.
std::string order_name(msg::QueueOrder order);
std::vector<std::string> each_of(const msg::Limit& limit);

}  // namespace mesh::cli
