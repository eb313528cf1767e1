// Formats results into one reused buffer.
#include "commands/result_lines.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <utility>

#include "show/record.hpp"
#include "show/text.hpp"

namespace mesh::cli {
namespace {

using namespace std::string_view_literals;

constexpr std::size_t value_column_width = 24;
constexpr std::size_t table_cell_bytes = 200;
constexpr std::size_t json_piece_bytes = std::size_t{64} << 10U;
/// Of any 64-bit integer, with its sign.
constexpr std::size_t longest_number_bytes = 20;

template <class Number>
void append_number(std::string& line, Number number) {
  std::array<char, longest_number_bytes> digits{};
  const char* end = std::to_chars(digits.begin(), digits.end(), number).ptr;
  line.append(digits.data(), static_cast<std::size_t>(end - digits.data()));
}

std::string json_name(const Fleet& fleet, MemberId member) {
  if (member == MemberId::none) return "null";
  std::string name;
  append_json_string(name, fleet.name_of(member));
  return name;
}

template <class Form>
void append_cells(std::string& line, const std::vector<std::string>& columns, const Cells& cells,
                  const Form& form) {
  line += '{';
  for (std::size_t index = 0; index < std::min(columns.size(), cells.size()); ++index) {
    if (index > 0) line += ',';
    append_json_string(line, columns[index]);
    line += ':';
    append_json_string(line, form(cells[index]));
  }
  line += '}';
}

}  // namespace

void append_json_bytes(std::string& line, std::string_view name, std::string_view bytes) {
  line.append(",\""sv).append(name).append("\":"sv);
  append_json_string(line, bytes);
  if (!is_utf8(bytes)) line += fmt::format(R"(,"{}_hex":"{}")", name, to_hex(bytes));
}

void print_json_bytes(Console& console, std::string_view name, std::string_view bytes) {
  console.print(fmt::format(R"(,"{}":")", name));
  for (std::string_view rest = bytes; !rest.empty();) {
    const std::string_view piece =
        rest.size() > json_piece_bytes ? whole_characters(rest.substr(0, json_piece_bytes)) : rest;
    std::string quoted;
    append_json_string(quoted, piece);
    console.print(std::string_view{quoted}.substr(1, quoted.size() - 2));
    rest.remove_prefix(piece.size());
  }
  if (!is_utf8(bytes)) {
    console.print(fmt::format(R"(","{}_hex":")", name));
    for (std::size_t at = 0; at < bytes.size(); at += json_piece_bytes) {
      console.print(to_hex(bytes.substr(at, json_piece_bytes)));
    }
  }
  console.print("\"");
}

void open_json_item(std::string& line, const Job& job, const Item& item) {
  line += R"({"item":)"sv;
  append_number(line, item.number);
  if (item.cells.empty()) return;
  if (job.spec.columns.empty()) {
    append_json_bytes(line, "value", item.cells.front());
    return;
  }
  line += R"(,"value":)"sv;
  append_cells(line, job.spec.columns, item.cells, [](std::string_view cell) { return cell; });
  if (std::all_of(item.cells.begin(), item.cells.end(), is_utf8)) return;
  line += R"(,"value_hex":)"sv;
  append_cells(line, job.spec.columns, item.cells, to_hex);
}

ResultLines::ResultLines(Console& console, LineFormat format, const Job& job, const Fleet& fleet)
    : console_(console), format_(format), job_(job), fleet_(fleet) {
  if (format == LineFormat::json) member_text_ = json_name(fleet, member_);
  if (format == LineFormat::csv) {
    console.print("item,value,status,result,member,attempts,why");
    console.print(job.is_program() ? ",bytes\n" : "\n");
  }
  if (format != LineFormat::table) return;
  std::uint64_t count = job.spec.endless ? job.view.done + 1 : job.numbering.count();
  if (job.spec.open) count = job.view.items;
  const std::string highest = std::to_string(count == 0 ? 0 : job.numbering.number_at(count - 1));
  std::size_t longest_name = 6;
  for (const Member& one : fleet.members) {
    longest_name = std::max(longest_name, one.record.name.size());
  }
  std::vector<std::string> headings{"ITEM", "STATUS", "RESULT", "MEMBER", "ATTEMPTS"};
  widths_ = {std::max<std::size_t>(4, highest.size()), 7, job.is_program() ? 20U : 6U, longest_name,
             8};
  if (job.has_values()) headings.emplace_back("VALUE");
  if (job.is_program()) headings.emplace_back("BYTES");
  headings.emplace_back("WHY");
  widths_.resize(headings.size(), value_column_width);
  write_columns(headings);
  console.print(line_);
}

Result<> ResultLines::print(const ItemResult& result, const MoreFields& more) {
  if (result.note == nullptr && result.value && !more && format_ != LineFormat::table &&
      !job_.has_values()) {
    print_bare(result, *result.value);
    return {};
  }
  return print(result, result.failed() ? "failed"sv : "ok"sv, result.run->member,
               result.run->attempt, more);
}

Result<> ResultLines::print(const msg::RunningItem& running, const MoreFields& more) {
  return print({.position = running.position()}, "running", running.member(), running.attempt(),
               more);
}

void ResultLines::print_bare(const ItemResult& result, std::int64_t value) {
  if (mould_.line.empty() || mould_.member != result.run->member ||
      mould_.attempts != result.run->attempt || mould_.stale != stale_) {
    make_mould(result);
  }
  char* const line = mould_.line.data();
  char* end = line + mould_.lead_bytes;
  end =
      std::to_chars(end, end + longest_number_bytes, job_.numbering.number_at(result.position)).ptr;
  end = std::copy(mould_.between.begin(), mould_.between.end(), end);
  end = std::to_chars(end, end + longest_number_bytes, value).ptr;
  end = std::copy(mould_.tail.begin(), mould_.tail.end(), end);
  console_.print({line, end});
}

void ResultLines::make_mould(const ItemResult& result) {
  set_member(result.run->member);
  const Row row{.result = result, .attempts = result.run->attempt};
  const bool json = format_ == LineFormat::json;
  line_.clear();
  if (json) {
    write_json_tail(row, {});
  } else {
    write_csv_tail(row);
  }
  const std::string_view lead = json ? R"({"item":)"sv : ""sv;
  mould_ = {.member = member_,
            .attempts = row.attempts,
            .stale = stale_,
            .line = std::string{lead},
            .lead_bytes = lead.size(),
            .between = json ? R"(,"status":"ok","result":)"sv : ",,ok,"sv,
            .tail = line_};
  mould_.line.append(2 * longest_number_bytes + mould_.between.size() + mould_.tail.size(), ' ');
}

void ResultLines::set_member(MemberId member) {
  if (member == member_) return;
  member_ = member;
  member_text_ = format_ == LineFormat::json ? json_name(fleet_, member) : fleet_.name_of(member);
}

Result<> ResultLines::print(const ItemResult& result, std::string_view status, MemberId member,
                            std::uint32_t attempts, const MoreFields& more) {
  auto item = job_.item_at(result.position);
  if (!item) return item.error();
  set_member(member);
  Row row{.item = std::move(*item), .status = status, .result = result, .attempts = attempts};
  if (result.note != nullptr && job_.is_program()) {
    if (const msg::Output* out = result.output(msg::Stream::out)) row.bytes = as_text(out->bytes);
  }
  line_.clear();
  if (format_ == LineFormat::json) write_json(row, more);
  if (format_ == LineFormat::csv) write_csv(row);
  if (format_ == LineFormat::table) write_table(row);
  console_.print(line_);
  return {};
}

void ResultLines::write_json(const Row& row, const MoreFields& more) {
  open_json_item(line_, job_, row.item);
  line_ += R"(,"status":")"sv;
  line_ += row.status;
  line_ += R"(","result":)"sv;
  if (row.result.value) {
    append_number(line_, *row.result.value);
  } else {
    line_ += "null"sv;
  }
  write_json_tail(row, more);
}

void ResultLines::write_json_tail(const Row& row, const MoreFields& more) {
  line_ += R"(,"member":)"sv;
  line_ += member_text_;
  line_ += R"(,"attempts":)"sv;
  append_number(line_, row.attempts);
  line_ += R"(,"why":)"sv;
  append_json_string(line_, row.result.why());
  if (!row.bytes.empty()) append_json_bytes(line_, "bytes", row.bytes);
  if (const msg::Output* payload = row.result.output(msg::Stream::payload)) {
    line_ += R"(,"payload_bytes":)"sv;
    append_number(line_, payload->size);
  }
  if (const msg::Note* note = row.result.note; note != nullptr && note->wall_us > 0) {
    append_number(line_.append(R"(,"wall_us":)"sv), note->wall_us);
    append_number(line_.append(R"(,"cpu_us":)"sv), note->cpu_us);
    append_number(line_.append(R"(,"peak_rss_bytes":)"sv), note->peak_rss_bytes);
  }
  if (more) {
    console_.print(std::exchange(line_, {}));
    more();
  }
  line_ += stale_ ? ",\"stale\":true}\n"sv : "}\n"sv;
}

void ResultLines::write_csv(const Row& row) {
  append_number(line_, row.item.number);
  write_csv_cell(row.item.cells.empty() ? "" : row.item.value());
  line_.append(1, ',').append(row.status).append(1, ',');
  if (row.result.value) append_number(line_, *row.result.value);
  write_csv_tail(row);
}

void ResultLines::write_csv_tail(const Row& row) {
  write_csv_cell(member_text_);
  line_ += ',';
  append_number(line_, row.attempts);
  write_csv_cell(row.result.why());
  if (job_.is_program()) write_csv_cell(row.bytes);
  line_ += '\n';
}

void ResultLines::write_csv_cell(std::string_view cell) {
  line_ += ',';
  if (console_.out_is_terminal()) {
    append_csv_cell(line_, printable(cell));
  } else {
    append_csv_cell(line_, cell);
  }
}

void ResultLines::write_table(const Row& row) {
  std::vector<std::string> cells{std::to_string(row.item.number), std::string{row.status},
                                 row.result.value ? std::to_string(*row.result.value) : "",
                                 member_text_, std::to_string(row.attempts)};
  if (job_.has_values()) {
    cells.push_back(row.item.cells.empty() ? "" : shortened(row.item.value(), table_cell_bytes));
  }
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
