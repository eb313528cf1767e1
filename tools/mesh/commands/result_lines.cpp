// Formats results into one reused buffer.
#include "commands/result_lines.hpp"

#include <algorithm>
#include <array>
#include <charconv>

#include "show/record.hpp"
#include "show/text.hpp"

namespace mesh::cli {
namespace {

using namespace std::string_view_literals;

constexpr std::size_t value_column_width = 24;
constexpr std::size_t table_cell_bytes = 200;

template <class Number>
void append_number(std::string& line, Number number) {
  std::array<char, 24> digits{};
  const char* end = std::to_chars(digits.begin(), digits.end(), number).ptr;
  line.append(digits.data(), static_cast<std::size_t>(end - digits.data()));
}

std::string json_name(const Fleet& fleet, MemberId member) {
  if (member == MemberId::none) return "null";
  std::string name;
  append_json_string(name, fleet.name_of(member));
  return name;
}

}  // namespace

ResultLines::ResultLines(Console& console, LineFormat format, const Job& job, const Fleet& fleet)
    : console_(console), format_(format), job_(job), fleet_(fleet) {
  if (format == LineFormat::json) member_text_ = json_name(fleet, member_);
  if (format == LineFormat::csv) {
    console.print("item,value,status,result,member,attempts,why");
    console.print(job.is_program() ? ",bytes\n" : "\n");
  }
  if (format != LineFormat::table) return;
  const std::uint64_t count = job.spec.endless ? job.view.done + 1 : job.numbering.count();
  const std::string highest = std::to_string(count == 0 ? 0 : job.numbering.number_at(count - 1));
  std::size_t longest_name = 6;
  for (const Member& one : fleet.members) {
    longest_name = std::max(longest_name, one.record.name.size());
  }
  std::vector<std::string> headings{"ITEM", "STATUS", "RESULT", "MEMBER", "ATTEMPTS"};
  widths_ = {std::max<std::size_t>(4, highest.size()), 7, job.is_program() ? 20U : 6U, longest_name,
             8};
  if (job.item_list) headings.emplace_back("VALUE");
  if (job.is_program()) headings.emplace_back("BYTES");
  headings.emplace_back("WHY");
  widths_.resize(headings.size(), value_column_width);
  write_columns(headings);
  console.print(line_);
}

Result<> ResultLines::print(const ItemResult& result) {
  return print(result, result.failed() ? "failed"sv : "ok"sv, result.run->member,
               result.run->attempt);
}

Result<> ResultLines::print(const msg::RunningItem& running) {
  return print({.position = running.position()}, "running", running.member(), running.attempt());
}

Result<> ResultLines::print(const ItemResult& result, std::string_view status, MemberId member,
                            std::uint32_t attempts) {
  auto item = job_.item_at(result.position);
  if (!item) return item.error();
  if (member != member_) {
    member_ = member;
    member_text_ = format_ == LineFormat::json ? json_name(fleet_, member) : fleet_.name_of(member);
  }
  Row row{.item = std::move(*item), .status = status, .result = result, .attempts = attempts};
  if (result.note != nullptr && job_.is_program()) {
    if (const msg::Output* out = result.output(msg::Stream::out)) row.bytes = as_text(out->bytes);
  }
  line_.clear();
  if (format_ == LineFormat::json) write_json(row);
  if (format_ == LineFormat::csv) write_csv(row);
  if (format_ == LineFormat::table) write_table(row);
  console_.print(line_);
  return {};
}

void ResultLines::write_json(const Row& row) {
  line_ += R"({"item":)"sv;
  append_number(line_, row.item.number);
  if (!row.item.cells.empty()) write_json_value(row.item.cells);
  line_ += R"(,"status":")"sv;
  line_ += row.status;
  line_ += R"(","result":)"sv;
  if (row.result.value) {
    append_number(line_, *row.result.value);
  } else {
    line_ += "null"sv;
  }
  line_ += R"(,"member":)"sv;
  line_ += member_text_;
  line_ += R"(,"attempts":)"sv;
  append_number(line_, row.attempts);
  line_ += R"(,"why":)"sv;
  append_json_string(line_, row.result.why());
  if (!row.bytes.empty()) write_json_bytes("bytes", row.bytes);
  if (const msg::Note* note = row.result.note; note != nullptr && note->wall_us > 0) {
    line_ += fmt::format(R"(,"wall_us":{},"cpu_us":{},"peak_rss_bytes":{})", note->wall_us,
                         note->cpu_us, note->peak_rss_bytes);
  }
  line_ += stale_ ? ",\"stale\":true}\n"sv : "}\n"sv;
}

void ResultLines::write_json_value(const Cells& cells) {
  const std::vector<std::string>& columns = job_.spec.columns;
  if (columns.empty()) {
    write_json_bytes("value", cells.front());
    return;
  }
  line_ += R"(,"value":{)"sv;
  for (std::size_t index = 0; index < std::min(columns.size(), cells.size()); ++index) {
    if (index > 0) line_ += ',';
    append_json_string(line_, columns[index]);
    line_ += ':';
    append_json_string(line_, cells[index]);
  }
  line_ += '}';
}

void ResultLines::write_json_bytes(std::string_view name, std::string_view bytes) {
  line_.append(",\""sv).append(name).append("\":"sv);
  append_json_string(line_, bytes);
  if (!is_utf8(bytes)) line_ += fmt::format(R"(,"{}_hex":"{}")", name, to_hex(bytes));
}

void ResultLines::write_csv(const Row& row) {
  const auto text = [this](std::string_view cell) {
    line_ += ',';
    if (console_.out_is_terminal()) {
      append_csv_cell(line_, printable(cell));
    } else {
      append_csv_cell(line_, cell);
    }
  };
  append_number(line_, row.item.number);
  text(row.item.cells.empty() ? "" : row.item.value());
  line_.append(1, ',').append(row.status).append(1, ',');
  if (row.result.value) append_number(line_, *row.result.value);
  text(member_text_);
  line_ += ',';
  append_number(line_, row.attempts);
  text(row.result.why());
  if (job_.is_program()) text(row.bytes);
  line_ += '\n';
}

void ResultLines::write_table(const Row& row) {
  std::vector<std::string> cells{std::to_string(row.item.number), std::string{row.status},
                                 row.result.value ? std::to_string(*row.result.value) : "",
                                 member_text_, std::to_string(row.attempts)};
  if (job_.item_list) cells.push_back(shortened(row.item.value(), table_cell_bytes));
  if (job_.is_program()) cells.push_back(shortened(row.bytes, table_cell_bytes));
  cells.emplace_back(row.result.why());
  write_columns(cells);
}

void ResultLines::write_columns(const std::vector<std::string>& cells) {
  for (std::size_t index = 0; index + 1 < cells.size(); ++index) {
    const std::string& cell = cells[index];
    line_ += fmt::format("{:<{}}  ", cell.empty() ? "-" : printable(cell), widths_[index]);
  }
  line_ += cells.back().empty() ? "-" : printable(cells.back());
  line_ += '\n';
}

}  // namespace mesh::cli
