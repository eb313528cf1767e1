// What a command shows, as data, and its renderings as text and as JSON.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

namespace mesh::cli {

struct Field;
using Record = std::vector<Field>;
using Records = std::vector<Record>;

using Value = std::variant<std::monostate, bool, std::int64_t, std::uint64_t, double, std::string,
                           std::vector<std::string>, Records>;

/// In text, a name that ends in `_bytes` or `_s` loses that ending and its value gains a unit.
struct Field {
  std::string name;
  Value value;
  /// The text form, where it is not the value's own. An empty one leaves the field to JSON.
  std::optional<std::string> shown;
};

/// For a setting whose zero means that it was not given.
inline Value unless_zero(std::uint64_t number) {
  return number == 0 ? Value{} : Value{number};
}

/// A heading and a row for each record, with the named fields, or with all.
std::string to_table(const Records& records, std::vector<std::string> names = {});

/// A line for each field that has something to show, then a table for each list of records.
std::string to_sheet(const Record& record);

/// One line each. Bytes that are not UTF-8 become U+FFFD.
std::string to_json(const Record& record);
std::string to_json(const Records& records);
void append_json_string(std::string& line, std::string_view text);

}  // namespace mesh::cli
