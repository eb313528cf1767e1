// A line for each result, as JSON, CSV or a row of a table, fast enough for millions a second.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>

#include "client/fleet.hpp"
#include "client/job.hpp"

namespace mesh::cli {

enum class LineFormat { table, json, csv };

class ResultLines {
 public:
  /// Prints the heading, in the formats that have one.
  ResultLines(Console& console, LineFormat format, const Job& job, const Fleet& fleet);

  void set_stale(bool stale) { stale_ = stale; }
  Result<> print(const ItemResult& result);
  Result<> print(const msg::RunningItem& running);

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

  Result<> print(const ItemResult& result, std::string_view status, MemberId member,
                 std::uint32_t attempts);
  void write_json(const Row& row);
  void write_json_value(const Cells& cells);
  void write_json_bytes(std::string_view name, std::string_view bytes);
  void write_csv(const Row& row);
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
};

}  // namespace mesh::cli
