// A record's fields by name. One that is missing, or of another type, reads as nothing.
#pragma once

#include "show/record.hpp"
#include "top/line.hpp"

namespace mesh::cli::top {

/// As tables show it.
std::string shown(const Record& record, std::string_view name);
/// The value itself, also of a field that tables leave out.
std::string string_in(const Record& record, std::string_view name);
std::optional<double> number_in(const Record& record, std::string_view name);
std::uint64_t count_in(const Record& record, std::string_view name);
bool is_set(const Record& record, std::string_view name);
const Records& records_in(const Record& record, std::string_view name);
const std::vector<std::string>& strings_in(const Record& record, std::string_view name);

Line cell(const Record& record, std::string_view name, Style style = Style::plain);
/// Empty for 0.
Line count_cell(const Record& record, std::string_view name, Style style = Style::plain);
/// The state of a member, a job or a service, in its colour.
Line state_cell(const Record& record);

}  // namespace mesh::cli::top
