// A line for each result, as JSON, CSV or a row of a table, fast enough for millions a second.
#pragma once

#include <cstddef>
#include <functional>
#include <string>
#include <string_view>

#include "client/fleet.hpp"
#include "client/job.hpp"

namespace mesh::cli {

enum class LineFormat { table, json, csv };

/// Begins an object with `item` and `value`.
void open_json_item(std::string& line, const Job& job, const Item& item);

/// Adds a field to an open object, and `name_hex` too if the bytes are not UTF-8.
void append_json_bytes(std::string& line, std::string_view name, std::string_view bytes);

/// The same, a piece at a time, since the field may be many times as large as the bytes.
void print_json_bytes(Console& console, std::string_view name, std::string_view bytes);

class ResultLines {
 public:
  /// Prints further fields of a line of JSON, each after a comma.
  using MoreFields = std::function<void()>;

  /// Prints the heading, in the formats that have one.
  ResultLines(Console& console, LineFormat format, const Job& job, const Fleet& fleet);

  void set_stale(bool stale) { stale_ = stale; }
  Result<> print(const ItemResult& result, const MoreFields& more = {});
  Result<> print(const msg::RunningItem& running, const MoreFields& more = {});

 private:
  /// One result, or one running item, in the terms that all formats share.
  struct Row {
    Item item;
    std::string_view status;
    const ItemResult& result;
    std::uint32_t attempts = 0;
    /// A program's inline bytes.
    std::string_view bytes;
  };

  /// The text around the two numbers of a bare result: one with no note, of an item with no value.
  /// It is the same for a whole run.
  struct Mould {
    MemberId member = MemberId::none;
    std::uint32_t attempts = 0;
    bool stale = false;
    /// Holds `lead_bytes` that stay, and then room for the rest of a line.
    std::string line;
    std::size_t lead_bytes = 0;
    std::string_view between;
    std::string tail;
  };

  void print_bare(const ItemResult& result, std::int64_t value);
  void make_mould(const ItemResult& result);
  void set_member(MemberId member);
  Result<> print(const ItemResult& result, std::string_view status, MemberId member,
                 std::uint32_t attempts, const MoreFields& more);
  void write_json(const Row& row, const MoreFields& more);
  void write_csv(const Row& row);
  // A tail is all that follows the result.
  void write_json_tail(const Row& row, const MoreFields& more);
  void write_csv_tail(const Row& row);
  void write_csv_cell(std::string_view cell);
  void write_table(const Row& row);
  void write_columns(const std::vector<std::string>& cells);

  Console& console_;
  LineFormat format_;
  const Job& job_;
  const Fleet& fleet_;
  bool stale_ = false;
  /// Of the table, fixed beforehand so that rows need not be kept.
  std::vector<std::size_t> widths_;
  /// The last row's member, and its name as this format writes it.
  MemberId member_ = MemberId::none;
  std::string member_text_;
  std::string line_;
  Mould mould_;
};

}  // namespace mesh::cli
