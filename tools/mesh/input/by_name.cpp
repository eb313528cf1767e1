// Converts between the file's tables of numbers and the record's lists.
#include "input/by_name.hpp"

#include <algorithm>
#include <map>
#include <set>

#include "policy/rules.hpp"

namespace mesh::cli {

bool is_pattern(const std::string& text) {
  return text.find_first_of("*?") != std::string::npos;
}

ByName tidied(const ByName& entries) {
  ByName plain;
  ByName patterns;
  std::vector<std::string> earlier;
  std::set<std::string> seen;
  for (const Numbered& entry : entries) {
    if (!seen.insert(entry.pattern).second) continue;
    if (is_pattern(entry.pattern)) {
      patterns.push_back(entry);
      earlier.push_back(entry.pattern);
    } else if (!names(earlier, entry.pattern)) {
      plain.push_back(entry);
    }
  }
  std::sort(plain.begin(), plain.end(),
            [](const Numbered& one, const Numbered& other) { return one.pattern < other.pattern; });
  plain.insert(plain.end(), patterns.begin(), patterns.end());
  return plain;
}

std::vector<msg::Weight> weights_of(const ByName& entries) {
  std::vector<msg::Weight> weights;
  std::map<double, std::size_t> places;
  for (const auto& [pattern, number] : tidied(entries)) {
    const std::size_t place = is_pattern(pattern)
                                  ? weights.size()
                                  : places.try_emplace(number, weights.size()).first->second;
    if (place == weights.size()) weights.push_back({.weight = number});
    weights[place].names.push_back(pattern);
  }
  return weights;
}

std::vector<msg::Supply> supplies_of(const std::string& resource, const ByName& entries) {
  std::vector<msg::Supply> supplies;
  for (msg::Weight& one : weights_of(entries)) {
    supplies.push_back({.name = resource,
                        .hosts = std::move(one.names),
                        .millis = static_cast<std::uint64_t>(one.weight)});
  }
  // Of supplies, it is the last that counts.
  std::reverse(supplies.begin(), supplies.end());
  return supplies;
}

ByName by_name(const std::vector<msg::Weight>& weights) {
  ByName entries;
  for (const msg::Weight& one : weights) {
    for (const std::string& name : one.names) entries.push_back({name, one.weight});
  }
  return tidied(entries);
}

ByName by_name(const std::vector<msg::Supply>& supplies, const std::string& resource) {
  ByName entries;
  for (const msg::Supply& one : supplies) {
    if (one.name != resource) continue;
    for (const auto& host : one.hosts) entries.push_back({host, static_cast<double>(one.millis)});
  }
  std::reverse(entries.begin(), entries.end());
  return tidied(entries);
}

}  // namespace mesh::cli
