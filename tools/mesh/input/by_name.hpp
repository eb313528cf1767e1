// Numbers that the policy gives by name or by pattern: weights, and amounts on hosts.
#pragma once

#include <string>
#include <vector>

#include "schema/policy.hpp"

namespace mesh::cli {

/// Amounts are small enough for a double to hold them exactly.
struct Numbered {
  std::string pattern;
  double number = 0;
};

/// The first entry that matches a name counts.
using ByName = std::vector<Numbered>;

bool is_pattern(const std::string& text);

/// The same meaning in its one form: the plain names that count, sorted, and then the patterns.
ByName tidied(const ByName& entries);

std::vector<msg::Weight> weights_of(const ByName& entries);
std::vector<msg::Supply> supplies_of(const std::string& resource, const ByName& entries);

ByName by_name(const std::vector<msg::Weight>& weights);
ByName by_name(const std::vector<msg::Supply>& supplies, const std::string& resource);

}  // namespace mesh::cli
