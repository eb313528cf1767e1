// The types of --select, and their values as people type and read them.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <variant>

#include "base/error.hpp"

namespace mesh::selection {

/// A label is text that is read as the type of what it is compared with.
enum class Type : std::uint8_t { number, size, duration, percent, flag, text, label };

/// Sizes are in bytes, durations in nanoseconds, percentages from 0 to 1, and flags 0 or 1.
using Value = std::variant<double, std::string>;

/// "a size", for messages.
std::string_view type_name(Type type);

/// The type that a quantity has by itself. `5M` is a size and `5m` a duration.
Type type_of_quantity(std::string_view text);

Result<Value> parse_value(Type type, std::string_view text);
std::string format_value(Type type, const Value& value);

/// `*` stands for any run of bytes and `?` for one.
bool matches_pattern(std::string_view text, std::string_view pattern);

}  // namespace mesh::selection
