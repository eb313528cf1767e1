// Reads amounts exactly, with no floating point, and checks names.
#include "policy/amounts.hpp"

#include <algorithm>
#include <array>
#include <cctype>
#include <set>
#include <string>

#include "base/escape.hpp"
#include "base/scanning.hpp"

namespace mesh {
namespace {

constexpr std::size_t max_name_bytes = 63;

std::string shown(std::string_view text) {
  return escape_controls(text.substr(0, 80));
}

bool is_digits(std::string_view text) {
  return text.find_first_not_of("0123456789") == std::string_view::npos;
}

}  // namespace

Result<> check_policy_name(std::string_view what, std::string_view name) {
  const auto fits = [](char c) { return is_alphanumeric(c) || c == '.' || c == '_' || c == '-'; };
  if (!name.empty() && name.size() <= max_name_bytes && is_alphanumeric(name.front()) &&
      std::all_of(name.begin(), name.end(), fits)) {
    return {};
  }
  return bad_input(
      "'{}' cannot name a {}; use at most {} letters, digits, '.', '_' and '-', starting with a "
      "letter or a digit",
      shown(name), what, max_name_bytes);
}

bool is_built_in_resource(std::string_view name) {
  return name == "cpus" || name == "mem" || name == "gpus" || name == "items";
}

Result<> check_resource_name(std::string_view name) {
  if (auto sound = check_policy_name("resource", name); !sound) return sound;
  constexpr std::array<std::string_view, 6> alike{"cpu",  "memory",  "gpu",
                                                  "item", "gpu-mem", "gpu_mem"};
  std::string lower;
  for (const char letter : name) lower += static_cast<char>(std::tolower(letter));
  if (is_built_in_resource(lower) || std::find(alike.begin(), alike.end(), lower) != alike.end()) {
    return bad_input(
        "the name '{}' is reserved, since mesh counts cpus, mem, gpus and items itself; give the "
        "resource another name",
        name);
  }
  return {};
}

Result<std::uint64_t> parse_amount(std::string_view text) {
  const std::size_t point = std::min(text.find('.'), text.size());
  const std::string_view whole = text.substr(0, point);
  std::string fraction{text.substr(std::min(point + 1, text.size()))};
  if ((whole.empty() && fraction.empty()) || !is_digits(whole) || !is_digits(fraction)) {
    return bad_input("'{}' is not an amount; write a number that is not negative, like 4 or 0.5",
                     shown(text));
  }
  if (fraction.find_first_not_of('0', 3) != std::string::npos) {
    return bad_input("'{}' is too fine; amounts count in steps of 0.001", shown(text));
  }
  fraction.resize(3, '0');
  std::uint64_t millis = 0;
  for (const char digit : std::string{whole} + fraction) {
    millis = millis * 10 + static_cast<std::uint64_t>(digit - '0');
    if (millis > max_amount_millis) {
      return bad_input("'{}' is over the limit of {}; count in larger units", shown(text),
                       max_amount_millis / 1000);
    }
  }
  return millis;
}

Result<msg::Amount> parse_resource(std::string_view text) {
  const std::size_t equals = text.find('=');
  if (equals == std::string_view::npos) {
    return bad_input("'{}' has no amount; write NAME=N, like scratch=4", shown(text));
  }
  const std::string_view name = text.substr(0, equals);
  if (const auto sound = check_resource_name(name); !sound) return sound.error();
  const auto millis = parse_amount(text.substr(equals + 1));
  if (!millis) return millis.error();
  return msg::Amount{.name = std::string{name}, .millis = *millis};
}

void set_amount(std::vector<msg::Amount>& amounts, msg::Amount amount) {
  const auto place = std::find_if(amounts.begin(), amounts.end(),
                                  [&](const msg::Amount& one) { return one.name >= amount.name; });
  if (place != amounts.end() && place->name == amount.name) {
    *place = std::move(amount);
  } else {
    amounts.insert(place, std::move(amount));
  }
}

Result<> check_amounts(const std::vector<msg::Amount>& amounts) {
  if (amounts.size() > max_named_resources) {
    return bad_input("{} named resources are over the limit of {}", amounts.size(),
                     max_named_resources);
  }
  std::set<std::string_view> seen;
  for (const msg::Amount& amount : amounts) {
    if (auto sound = check_resource_name(amount.name); !sound) return sound;
    if (!seen.insert(amount.name).second) {
      return bad_input("the resource {} is named twice; keep one", amount.name);
    }
    if (amount.millis > max_amount_millis) {
      return bad_input("the amount of {} is over the limit of {}; count in larger units",
                       amount.name, max_amount_millis / 1000);
    }
  }
  return {};
}

}  // namespace mesh
