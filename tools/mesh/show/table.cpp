// Renders records as aligned text.
#include <fmt/core.h>

#include <algorithm>
#include <cctype>

#include "base/units.hpp"
#include "show/record.hpp"
#include "show/text.hpp"

namespace mesh::cli {
namespace {

using Row = std::vector<std::string>;

struct Wording {
  std::string_view name;

  std::string operator()(std::monostate /*nothing*/) const { return {}; }
  std::string operator()(bool yes) const { return yes ? "yes" : "no"; }
  std::string operator()(std::int64_t number) const { return std::to_string(number); }
  std::string operator()(const std::string& text) const { return text; }
  std::string operator()(const std::vector<std::string>& texts) const { return joined(texts); }
  std::string operator()(const Records& /*records*/) const { return {}; }

  std::string operator()(std::uint64_t number) const {
    return name.ends_with("_bytes") ? format_size(number) : std::to_string(number);
  }

  std::string operator()(double number) const {
    if (name.ends_with("_s")) return format_duration(from_seconds(number));
    return fmt::format("{:.3g}", number);
  }
};

std::string text_of(const Field& field) {
  return printable(field.shown ? *field.shown : std::visit(Wording{field.name}, field.value));
}

std::string label_of(std::string name) {
  if (name.ends_with("_bytes") || name.ends_with("_s")) name.erase(name.rfind('_'));
  std::replace(name.begin(), name.end(), '_', ' ');
  return name;
}

std::string heading_of(const std::string& name) {
  std::string heading = label_of(name);
  for (char& letter : heading) letter = static_cast<char>(std::toupper(letter));
  return heading;
}

/// fmt knows which characters take two columns, and tells only through the padding that it adds.
std::size_t width_of(const std::string& text) {
  const std::size_t room = 2 * text.size();
  return room - (fmt::format("{:<{}}", text, room).size() - text.size());
}

std::string aligned(const std::vector<Row>& rows) {
  std::vector<std::size_t> widths(rows.empty() ? 0 : rows.front().size());
  for (const Row& row : rows) {
    for (std::size_t at = 0; at < row.size(); ++at) {
      widths[at] = std::max(widths[at], width_of(row[at]));
    }
  }
  std::string text;
  for (const Row& row : rows) {
    for (std::size_t at = 0; at < row.size(); ++at) {
      text += row[at];
      if (at + 1 < row.size()) text.append(widths[at] - width_of(row[at]) + 2, ' ');
    }
    text += '\n';
  }
  return text;
}

}  // namespace

std::string to_table(const Records& records, std::vector<std::string> names) {
  if (names.empty() && !records.empty()) {
    for (const Field& field : records.front()) names.push_back(field.name);
  }
  std::vector<Row> rows(1);
  for (const std::string& name : names) rows.back().push_back(heading_of(name));
  for (const Record& record : records) {
    Row& row = rows.emplace_back();
    for (const std::string& name : names) {
      const auto field = std::find_if(record.begin(), record.end(),
                                      [&](const Field& one) { return one.name == name; });
      const std::string text = field == record.end() ? "" : text_of(*field);
      row.push_back(text.empty() ? "-" : text);
    }
  }
  return aligned(rows);
}

std::string to_sheet(const Record& record) {
  std::vector<Row> lines;
  std::string tables;
  for (const Field& field : record) {
    const auto* records = std::get_if<Records>(&field.value);
    if (records != nullptr && !records->empty() && !field.shown) {
      tables += "\n" + label_of(field.name) + ":\n" + to_table(*records);
    } else if (std::string text = text_of(field); !text.empty()) {
      lines.push_back({label_of(field.name), std::move(text)});
    }
  }
  return aligned(lines) + tables;
}

}  // namespace mesh::cli
