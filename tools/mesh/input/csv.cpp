// Reads CSV: finds the separator and the header, and checks each row against the header.
#include <csv.h>

#include <algorithm>
#include <cctype>
#include <map>
#include <optional>
#include <set>

#include "base/units.hpp"
#include "input/item_file.hpp"
#include "show/text.hpp"

namespace mesh::cli {
namespace {

using Names = std::vector<std::string>;

/// In the order of how usual they are.
constexpr std::string_view separators = ",;\t|";
/// The separator is judged by this many rows, and the header lies among the first few of them.
constexpr std::size_t sample_rows = 200;
constexpr std::size_t header_rows = 20;
/// Under the header, this many may turn out to belong to it.
constexpr std::size_t doubtful_rows = 3;

/// A row in which some cell has text.
struct Row {
  /// Where it begins.
  std::size_t line = 0;
  bool after_empty_row = false;
  Cells cells;
};
using Rows = std::vector<Row>;

std::size_t filled(const Cells& cells) {
  return static_cast<std::size_t>(
      std::count_if(cells.begin(), cells.end(), [](const auto& cell) { return !cell.empty(); }));
}

/// libcsv, fed a line at a time so that rows and errors know their place.
class RowReader {
 public:
  RowReader(const ItemFile& file, std::size_t skipped_lines, char separator)
      : file_(file), rest_(file.content) {
    ::csv_init(&parser_, strict);
    ::csv_set_delim(&parser_, static_cast<unsigned char>(separator));
    ::csv_set_blk_size(&parser_, ItemFileLimits::value_bytes);
    while (line_ < skipped_lines) take_line();
  }
  RowReader(const RowReader&) = delete;
  RowReader& operator=(const RowReader&) = delete;
  ~RowReader() { ::csv_free(&parser_); }

  /// Nothing at the end of the file.
  Result<std::optional<Row>> next() {
    for (bool after_empty = false; !rest_.empty(); after_empty = true) {
      row_ = {.line = line_ + 1, .after_empty_row = after_empty};
      if (const auto read = read_row(); !read) return read.error();
      if (filled(row_.cells) > 0) return std::optional{std::move(row_)};
    }
    return std::optional<Row>{};
  }

 private:
  static constexpr unsigned char strict = CSV_STRICT | CSV_STRICT_FINI;

  static void on_cell(void* bytes, std::size_t size, void* self) {
    Cells& cells = static_cast<RowReader*>(self)->row_.cells;
    cells.emplace_back(size == 0 ? "" : static_cast<const char*>(bytes), size);
  }

  std::string_view take_line() {
    std::size_t end = std::min(rest_.find_first_of("\r\n"), rest_.size() - 1) + 1;
    if (rest_.substr(end - 1, 2) == "\r\n") ++end;
    const std::string_view line = rest_.substr(0, end);
    rest_.remove_prefix(end);
    ++line_;
    return line;
  }

  Result<> read_row() {
    std::size_t row_bytes = 0;
    do {
      const std::string_view line = take_line();
      row_bytes += line.size();
      if (row_bytes > ItemFileLimits::value_bytes) {
        return file_.error_at(
            row_.line, fmt::format("the row is over the limit of {}; look for a quote that is not "
                                   "closed, or put the data in a file and list the name",
                                   format_size(ItemFileLimits::value_bytes)));
      }
      if (auto fed = feed(line); !fed) return fed;
    } while (parser_.quoted != 0 && !rest_.empty());
    if (::csv_fini(&parser_, on_cell, nullptr, this) == 0) return {};
    return file_.error_at(row_.line, "a quote opens in this row and never closes; close it");
  }

  Result<> feed(std::string_view text) {
    while (true) {
      text.remove_prefix(::csv_parse(&parser_, text.data(), text.size(), on_cell, nullptr, this));
      if (text.empty()) return {};
      if (parser_.quoted != 0) {
        return file_.error_at(row_.line,
                              "text follows the closing quote of a cell; close each quoted cell, "
                              "and write a quote inside one as \"\"");
      }
      // A quote in the middle of a cell without quotes, as in 5" disk, can only be text.
      ::csv_set_opts(&parser_, 0);
      ::csv_parse(&parser_, text.data(), 1, on_cell, nullptr, this);
      ::csv_set_opts(&parser_, strict);
      text.remove_prefix(1);
    }
  }

  const ItemFile& file_;
  std::string_view rest_;
  std::size_t line_ = 0;
  csv_parser parser_{};
  Row row_;
};

/// Without spaces around it, no-break spaces included.
std::string column_name(std::string_view cell) {
  constexpr std::string_view no_break = "\xc2\xa0";
  while (true) {
    cell = trimmed(cell);
    if (cell.starts_with(no_break)) {
      cell.remove_prefix(no_break.size());
    } else if (cell.ends_with(no_break)) {
      cell.remove_suffix(no_break.size());
    } else {
      return std::string{cell};
    }
  }
}

/// How many of the wanted columns a row names.
std::size_t matches(const Row& row, const Names& wanted) {
  const auto same_letter = [](unsigned char left, unsigned char right) {
    return std::tolower(left) == std::tolower(right);
  };
  const auto in_row = [&](const std::string& name) {
    return std::any_of(row.cells.begin(), row.cells.end(), [&](const std::string& cell) {
      const std::string own = column_name(cell);
      return std::equal(own.begin(), own.end(), name.begin(), name.end(), same_letter);
    });
  };
  return static_cast<std::size_t>(std::count_if(wanted.begin(), wanted.end(), in_row));
}

/// How the top of the file looks under one separator.
struct Reading {
  char separator = ',';
  Rows rows;
  std::size_t header = 0;
  /// How many wanted columns that header has.
  std::size_t named = 0;
  /// The most rows that have the same number of cells, two or more.
  std::size_t agreement = 0;

  bool splits() const { return !rows.empty() && rows[header].cells.size() > 1; }
  bool convinces() const { return splits() && (named > 0 || 2 * agreement > rows.size()); }
  auto rank() const { return std::pair{named, agreement}; }
};

/// The header is the row that best names the wanted columns, if what is above it is set apart or
/// narrower. Failing that it is the first row that is not a title: text in the first cell alone.
void find_header(Reading& reading, const Names& wanted) {
  const Rows& rows = reading.rows;
  const std::size_t reach = std::min(rows.size(), header_rows);
  std::size_t widest_above = 0;
  for (std::size_t index = 0; index < reach; ++index) {
    const std::size_t width = filled(rows[index].cells);
    const std::size_t named = matches(rows[index], wanted);
    if (named > reading.named && (width > widest_above || rows[index].after_empty_row)) {
      reading.header = index;
      reading.named = named;
    }
    widest_above = std::max(widest_above, width);
  }
  if (reading.named > 0 || 2 * reading.agreement <= rows.size()) return;
  for (std::size_t index = 0; index < reach; ++index) {
    if (filled(rows[index].cells) == 1 && !rows[index].cells.front().empty()) continue;
    reading.header = index;
    return;
  }
}

Reading try_separator(const ItemFile& file, std::size_t skipped_lines, char separator,
                      const Names& wanted) {
  Reading reading{.separator = separator};
  RowReader reader(file, skipped_lines, separator);
  std::map<std::size_t, std::size_t> rows_by_width;
  while (reading.rows.size() < sample_rows) {
    auto row = reader.next();
    if (!row || !*row) break;
    const std::size_t width = reading.rows.emplace_back(std::move(**row)).cells.size();
    if (width > 1) reading.agreement = std::max(reading.agreement, ++rows_by_width[width]);
  }
  find_header(reading, wanted);
  return reading;
}

std::string separator_name(char separator) {
  return separator == '\t' ? "a tab" : fmt::format("'{}'", separator);
}

Result<Reading> choose_separator(const ItemFile& file, const Names& wanted) {
  std::vector<Reading> readings;
  for (const char one : separators) readings.push_back(try_separator(file, 0, one, wanted));
  const Reading commas = readings.front();
  std::erase_if(readings, [&](const Reading& one) {
    return !one.splits() || (one.named < commas.named && !commas.splits());
  });
  if (readings.empty()) return commas;
  std::stable_sort(readings.begin(), readings.end(), [](const Reading& left, const Reading& right) {
    return std::pair{left.convinces(), left.rank()} > std::pair{right.convinces(), right.rank()};
  });
  const Reading& best = readings.front();
  if (readings.size() > 1 && readings[1].convinces() && readings[1].rank() == best.rank()) {
    return file.error_at(
        best.rows[best.header].line,
        fmt::format("both {} and {} could separate the columns; add a first line such as sep={}",
                    separator_name(best.separator), separator_name(readings[1].separator),
                    best.separator));
  }
  return best;
}

/// The separator that a first line such as `sep=;` declares, as spreadsheets write and read it.
std::optional<char> declared_separator(std::string_view text) {
  std::string_view line = text.substr(0, text.find_first_of("\r\n"));
  if (line.size() > 2 && line.starts_with('"') && line.ends_with('"')) {
    line = line.substr(1, line.size() - 2);
  }
  const bool declares = line.starts_with("sep=") || line.starts_with("SEP=");
  if (!declares || line.size() < 5 || line.find_first_not_of(line[4], 4) != std::string_view::npos)
    return std::nullopt;
  return line[4];
}

/// Fits rows to a header. A column with no name is dropped, and so must hold nothing, but the first
/// may hold the index that data frames write.
class Table {
 public:
  Table(const ItemFile& file, const Reading& reading)
      : file_(file), line_(reading.rows[reading.header].line), separator_(reading.separator) {
    for (const auto& cell : reading.rows[reading.header].cells) names_.push_back(column_name(cell));
    const auto below = reading.rows.begin() + static_cast<std::ptrdiff_t>(reading.header);
    const auto has_index = [](const Row& row) { return !row.cells.front().empty(); };
    if (names_.front().empty() && std::any_of(below, reading.rows.end(), has_index)) {
      names_.front() = "column1";
    }
    while (names_.size() > 1 && names_.back().empty()) names_.pop_back();
  }

  Result<Names> columns() const {
    Names columns;
    std::set<std::string_view> seen;
    for (const std::string& name : names_) {
      if (name.empty()) continue;
      if (!seen.insert(name).second) {
        return file_.error_at(line_, fmt::format("two columns are named '{}'; rename one, or add a "
                                                 "header if this line is data",
                                                 shortened(name, 60)));
      }
      columns.push_back(name);
    }
    return columns;
  }

  Result<Cells> fit(Row row) const {
    if (row.cells.size() < names_.size()) return ragged(row, "add the missing cells");
    Cells cells;
    for (std::size_t index = 0; index < row.cells.size(); ++index) {
      if (index < names_.size() && !names_[index].empty()) {
        cells.push_back(std::move(row.cells[index]));
      } else if (row.cells[index].empty()) {
        continue;
      } else if (index < names_.size()) {
        return file_.error_at(
            row.line, fmt::format("column {} has a value but no name in the header on line {}; "
                                  "name it",
                                  index + 1, line_));
      } else {
        return ragged(row, fmt::format("quote each cell that holds {}, or remove the lines above "
                                       "the real header, which is sought in the first {} rows",
                                       separator_name(separator_), header_rows));
      }
    }
    return cells;
  }

 private:
  Error ragged(const Row& row, std::string_view fix) const {
    return file_.error_at(
        row.line, fmt::format("this row has {} and the header on line {} has {}; {}",
                              counted(row.cells.size(), "cell"), line_, names_.size(), fix));
  }

  const ItemFile& file_;
  std::size_t line_;
  char separator_;
  Names names_;
};

/// Units under the header: nothing but dashes and words in brackets.
bool looks_like_units(const Cells& cells) {
  return cells.size() > 1 && std::all_of(cells.begin(), cells.end(), [](const std::string& cell) {
           return cell.empty() || cell == "-" || (cell.starts_with('(') && cell.ends_with(')')) ||
                  (cell.starts_with('[') && cell.ends_with(']'));
         });
}

bool looks_like_a_total(const Cells& cells) {
  return cells.size() > 1 && matches({.cells = {cells.front()}},
                                     {"total", "totals", "total:", "sum", "grand total"}) > 0;
}

/// Also a date, a time or a percentage.
bool is_number(std::string_view cell) {
  return cell.find_first_not_of("0123456789+-.,:/% eE") == std::string_view::npos &&
         !cell.starts_with('e') && !cell.starts_with('E') &&
         cell.find_first_of("0123456789") != std::string_view::npos;
}

/// Text that could head a column, and does not merely stand in for a number.
bool is_label(const std::string& cell) {
  const auto first = static_cast<unsigned char>(cell.empty() ? ' ' : cell.front());
  if (std::isalpha(first) == 0 && first < 0x80 && first != '(' && first != '[') return false;
  return matches({.cells = {cell}},
                 {"na", "n/a", "nan", "null", "nil", "none", "inf", "unknown", "missing", "tbd",
                  "auto", "default", "all", "unlimited", "latest"}) == 0;
}

/// Whether a column has a label in the row at `index`, and below it no label but many numbers.
bool heads_numbers(const Rows& rows, std::size_t index, std::size_t fewest_numbers) {
  for (std::size_t column = 0; column < rows[index].cells.size(); ++column) {
    if (!is_label(rows[index].cells[column])) continue;
    std::size_t numbers = 0;
    std::size_t below = index + 1;
    for (; below < rows.size() && column < rows[below].cells.size(); ++below) {
      if (is_label(rows[below].cells[column])) break;
      if (is_number(rows[below].cells[column])) ++numbers;
    }
    if (below == rows.size() && numbers >= fewest_numbers) return true;
  }
  return false;
}

/// A row just under the header may be its second row, or the real header under a title that is as
/// wide. The command's columns can show that; the kinds of the cells can only suggest it.
Result<> check_under_header(const ItemFile& file, const Reading& reading, const Names& wanted,
                            ItemFileFacts& facts) {
  const Rows& rows = reading.rows;
  const std::size_t header_line = rows[reading.header].line;
  const std::size_t end = std::min(rows.size(), reading.header + 1 + doubtful_rows);
  for (std::size_t index = reading.header + 1; index < end; ++index) {
    if (matches(rows[index], wanted) <= reading.named) continue;
    return file.error_at(
        rows[index].line,
        fmt::format("this row has the command's column names, but line {} could be the header "
                    "too; remove the rows above this one, or join them into one header",
                    header_line));
  }
  for (std::size_t index = reading.header + 1; index < end; ++index) {
    const Cells& cells = rows[index].cells;
    if (cells.size() < 2 || std::any_of(cells.begin(), cells.end(), is_number)) break;
    if (looks_like_units(cells) || !heads_numbers(rows, index, 2 * (index - reading.header))) {
      continue;
    }
    facts.warnings.push_back(fmt::format(
        "{}:{}: this row looks like a header, with words over a column of numbers, but line {} is "
        "taken as the header and this as an item; if it is none, leave one header row",
        file.name, rows[index].line, header_line));
    break;
  }
  return {};
}

Result<> add_rows(const ItemFile& file, RowReader& reader, const Reading& reading,
                  ItemFileFacts& facts, ItemListWriter& items) {
  const Table table(file, reading);
  auto columns = table.columns();
  if (!columns) return columns.error();
  facts.columns = std::move(*columns);
  const Row& header = reading.rows[reading.header];
  const auto doubt = [&](const Row& row, std::string_view kind) {
    facts.warnings.push_back(
        fmt::format("{}:{}: this row looks like {}, and is an item too; remove it if it is none",
                    file.name, row.line, kind));
  };
  Row last;
  while (true) {
    auto next = reader.next();
    if (!next) return next.error();
    std::optional<Row>& row = *next;
    if (!row) break;
    if (row->line <= header.line) continue;
    if (row->cells == header.cells && header.cells.size() > 1) {
      return file.error_at(row->line, "the header appears again; remove this line");
    }
    last.line = row->line;
    auto cells = table.fit(std::move(*row));
    if (!cells) return cells.error();
    last.cells = std::move(*cells);
    if (items.count() == 0 && looks_like_units(last.cells)) doubt(last, "units");
    if (auto added = items.add_row(last.cells); !added) return added;
  }
  if (looks_like_a_total(last.cells)) doubt(last, "a total");
  return {};
}

}  // namespace

Result<ItemFileFacts> read_csv(ItemFile file, const Names& wanted, ItemListWriter& items) {
  if (const auto decoded = decode_text(file); !decoded) return decoded.error();
  const auto declared = declared_separator(file.content);
  const std::size_t skipped_lines = declared ? 1 : 0;
  const Result<Reading> reading = declared ? try_separator(file, skipped_lines, *declared, wanted)
                                           : choose_separator(file, wanted);
  if (!reading) return reading.error();
  RowReader reader(file, skipped_lines, reading->separator);
  ItemFileFacts facts;
  if (reading->rows.empty()) {
    // Either nothing is there, or the first row is broken.
    if (const auto row = reader.next(); !row) return row.error();
    return facts;
  }
  if (reading->header > 0) {
    facts.warnings.push_back(fmt::format(
        "{}:{}: this is taken as the header, and the {} above it "
        "as a title",
        file.name, reading->rows[reading->header].line, counted(reading->header, "row")));
  }
  if (const auto clear = check_under_header(file, *reading, wanted, facts); !clear) {
    return clear.error();
  }
  if (const auto added = add_rows(file, reader, *reading, facts, items); !added) {
    return added.error();
  }
  return facts;
}

}  // namespace mesh::cli
