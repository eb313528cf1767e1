// Looks fields up, and words them.
#include "top/fields.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/units.hpp"
#include "show/text.hpp"

namespace mesh::cli::top {
namespace {

const Field& field_in(const Record& record, std::string_view name) {
  static const Field missing;
  const auto found = std::find_if(record.begin(), record.end(),
                                  [&](const Field& field) { return field.name == name; });
  return found == record.end() ? missing : *found;
}

template <class Type>
const Type& value_in(const Record& record, std::string_view name) {
  static const Type nothing{};
  const auto* value = std::get_if<Type>(&field_in(record, name).value);
  return value != nullptr ? *value : nothing;
}

Style style_of_state(std::string_view state) {
  if (state == "up" || state == "running") return Style::good;
  if (state == "lost" || state == "failed" || state == "deadline") return Style::bad;
  if (state == "done" || state == "cancelled" || state == "stopped") return Style::faint;
  return Style::warning;
}

}  // namespace

std::string shown(const Record& record, std::string_view name) {
  const Field& field = field_in(record, name);
  if (field.shown) return *field.shown;
  if (const auto* whole = std::get_if<std::int64_t>(&field.value)) return std::to_string(*whole);
  if (const auto* count = std::get_if<std::uint64_t>(&field.value)) {
    return name.ends_with("_bytes") ? format_size(*count) : std::to_string(*count);
  }
  if (const auto* real = std::get_if<double>(&field.value)) {
    if (name.ends_with("_s")) return format_duration(from_seconds(*real));
    return *real >= 100 ? fmt::format("{:.0f}", *real) : fmt::format("{:.3g}", *real);
  }
  if (const auto* yes = std::get_if<bool>(&field.value)) return *yes ? "yes" : "no";
  return string_in(record, name) + joined(strings_in(record, name));
}

std::string string_in(const Record& record, std::string_view name) {
  return value_in<std::string>(record, name);
}

std::optional<double> number_in(const Record& record, std::string_view name) {
  const Value& value = field_in(record, name).value;
  if (const auto* real = std::get_if<double>(&value)) return *real;
  if (const auto* count = std::get_if<std::uint64_t>(&value)) return static_cast<double>(*count);
  if (const auto* whole = std::get_if<std::int64_t>(&value)) return static_cast<double>(*whole);
  return std::nullopt;
}

std::uint64_t count_in(const Record& record, std::string_view name) {
  const std::int64_t whole = value_in<std::int64_t>(record, name);
  return whole > 0 ? static_cast<std::uint64_t>(whole) : value_in<std::uint64_t>(record, name);
}

bool is_set(const Record& record, std::string_view name) {
  return value_in<bool>(record, name);
}

const Records& records_in(const Record& record, std::string_view name) {
  return value_in<Records>(record, name);
}

const std::vector<std::string>& strings_in(const Record& record, std::string_view name) {
  return value_in<std::vector<std::string>>(record, name);
}

Line cell(const Record& record, std::string_view name, Style style) {
  return {{shown(record, name), style}};
}

Line count_cell(const Record& record, std::string_view name, Style style) {
  return count_in(record, name) == 0 ? Line{} : cell(record, name, style);
}

Line state_cell(const Record& record) {
  return cell(record, "state", style_of_state(shown(record, "state")));
}

}  // namespace mesh::cli::top
