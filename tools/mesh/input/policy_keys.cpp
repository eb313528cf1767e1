// Checks the type of each value, and words what is wrong with it.
#include "input/policy_keys.hpp"

#include <algorithm>

#include "base/units.hpp"
#include "policy/amounts.hpp"
#include "show/text.hpp"

namespace mesh::cli {
namespace {

std::string with_underscores(std::string word) {
  std::replace(word.begin(), word.end(), '-', '_');
  return word;
}

}  // namespace

Result<double> number_in(const toml::node& value) {
  if (const auto* whole = value.as_integer()) return static_cast<double>(whole->get());
  // Adding 0 turns -0 into 0.
  if (const auto* real = value.as_floating_point()) return real->get() + 0.0;
  return bad_input("the value must be a number, without quotes");
}

Result<std::uint64_t> amount_in(const toml::node& value) {
  const auto number = number_in(value);
  if (!number) return number.error();
  const std::string shortest = fmt::format("{}", *number);
  if (shortest.find('e') == std::string::npos) return parse_amount(shortest);
  return bad_input("{} is not an amount from 0 to {}, in steps of 0.001", shortest,
                   max_amount_millis / 1000);
}

PolicyKeys::PolicyKeys(const toml::table& table, std::vector<AtLine>& mistakes)
    : line_(std::max<std::size_t>(line_of(table), 1)), mistakes_(mistakes) {
  for (const Entry& entry : entries_of(table)) {
    if (values_.emplace(with_underscores(entry.key), entry.value).second) continue;
    mistakes_.push_back({line_of(*entry.value),
                         fmt::format("{} is given twice; keep one", shortened(entry.key, 80))});
  }
}

const toml::node* PolicyKeys::take(const std::string& key) {
  known_.push_back(key);
  const auto found = values_.find(key);
  return found == values_.end() ? nullptr : found->second;
}

std::size_t PolicyKeys::line(const std::string& key) const {
  const auto found = values_.find(key);
  return key.empty() || found == values_.end() ? line_ : line_of(*found->second);
}

void PolicyKeys::mistake(const std::string& key, std::string_view text) {
  mistakes_.push_back({line(key), fmt::format("{}{}{}", key, key.empty() ? "" : ": ", text)});
}

const toml::table* PolicyKeys::table(const std::string& key, std::string_view example) {
  const toml::node* value = take(key);
  if (value == nullptr) return nullptr;
  if (!value->is_table()) mistake(key, fmt::format("the value must be a table, like {}", example));
  return value->as_table();
}

void PolicyKeys::text(const std::string& key, std::string& target) {
  const toml::node* value = take(key);
  if (value == nullptr) return;
  if (auto found = text_in(*value)) {
    target = std::move(*found);
  } else {
    mistake(key, found.error().message);
  }
}

void PolicyKeys::flag(const std::string& key, bool& target) {
  const toml::node* value = take(key);
  if (value == nullptr) return;
  if (!value->is_boolean()) mistake(key, "the value must be true or false, without quotes");
  target = value->value_exact<bool>().value_or(target);
}

void PolicyKeys::number(const std::string& key, double& target) {
  const toml::node* value = take(key);
  if (value == nullptr) return;
  if (const auto found = number_in(*value)) {
    target = *found;
  } else {
    mistake(key, found.error().message);
  }
}

std::optional<std::int64_t> PolicyKeys::whole(const std::string& key, std::int64_t least,
                                              std::int64_t most) {
  const toml::node* value = take(key);
  if (value == nullptr) return std::nullopt;
  const auto found = value->value_exact<std::int64_t>();
  if (found && *found >= least && *found <= most) return found;
  mistake(key, fmt::format("the value must be a whole number from {} to {}, without quotes", least,
                           most));
  return std::nullopt;
}

std::optional<std::string> PolicyKeys::quantity(const std::string& key, std::string_view example) {
  const toml::node* value = take(key);
  if (value == nullptr) return std::nullopt;
  if (const auto* found = value->as_string()) return found->get();
  const auto bare = number_in(*value);
  mistake(key, bare ? fmt::format("{} is missing its unit; write it like {}", *bare, example)
                    : fmt::format("the value must be a text in quotes, like {}", example));
  return std::nullopt;
}

std::optional<std::uint64_t> PolicyKeys::milliseconds(const std::string& key) {
  const auto typed = quantity(key, R"("90s", "4h" or "7d")");
  if (!typed) return std::nullopt;
  const auto duration = parse_duration(*typed);
  if (!duration) {
    mistake(key, duration.error().message);
    return std::nullopt;
  }
  if (*duration == Duration::zero()) return 0;
  return std::max<std::uint64_t>(1,
                                 to_ms(std::chrono::round<std::chrono::milliseconds>(*duration)));
}

void PolicyKeys::time(const std::string& key, std::uint64_t& target_ms) {
  const auto found = milliseconds(key);
  if (found == 0U) {
    mistake(key, "the time must be longer than 0; to set none, leave the key out");
  } else if (found) {
    target_ms = *found;
  }
}

std::optional<std::uint64_t> PolicyKeys::bytes(const std::string& key) {
  const auto typed = quantity(key, R"("512M" or "64G")");
  if (!typed) return std::nullopt;
  const auto size = parse_size(*typed);
  if (size) return *size;
  mistake(key, size.error().message);
  return std::nullopt;
}

std::optional<std::size_t> PolicyKeys::choice(const std::string& key, const Words& choices) {
  const toml::node* value = take(key);
  if (value == nullptr) return std::nullopt;
  const std::string typed = with_underscores(value->value_or(std::string{}));
  for (std::size_t place = 0; place < choices.size(); ++place) {
    if (with_underscores(choices[place]) == typed) return place;
  }
  mistake(key, fmt::format("the value must be \"{}\"", joined(choices, "\" or \"")));
  return std::nullopt;
}

std::map<std::string, std::size_t> PolicyKeys::finish() {
  std::map<std::string, std::size_t> lines;
  for (const auto& [key, value] : values_) {
    lines[key] = line_of(*value);
    if (std::find(known_.begin(), known_.end(), key) != known_.end()) continue;
    // TOML puts a key into whichever table was opened last.
    const bool strayed = key == "administrators" || key == "default_queue";
    mistakes_.push_back({lines[key], strayed ? key + " belongs above the file's first [table]"
                                             : unknown("key", key, known_).message});
  }
  lines[""] = line_;
  return lines;
}

}  // namespace mesh::cli
