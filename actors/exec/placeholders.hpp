// Turns a job's command or shell script into the arguments for one item.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "exec/item_list.hpp"
#include "schema/work.hpp"

namespace mesh {

struct Item {
  std::uint64_t number = 0;
  /// Its line as one cell, or its row; empty in a job with no item list.
  Cells cells;

  /// What `{}` and MESH_VALUE hold.
  std::string value() const { return cells.empty() ? std::to_string(number) : value_of(cells); }
};

/// A job's `command` or `shell`, parsed once. A `{column}` matches one of its `columns` exactly,
/// or else the only one that differs in nothing but letter case and outer spaces.
class CommandTemplate {
 public:
  explicit CommandTemplate(const msg::JobSpec& spec);

  /// For a script: /bin/sh, -c, the script with variables for placeholders, and their values.
  std::vector<std::string> argv(const Item& item) const;

  /// Whether that word of the command has a placeholder.
  bool varies(std::size_t word) const;

  /// Words in braces that look like the name of a column and are none, without their braces.
  /// Empty in a job with no columns.
  const std::vector<std::string>& unknown_columns() const { return unknown_columns_; }

 private:
  enum class Part { text, value, number, no_extension, base, folder, base_no_extension, column };

  struct Piece {
    Part part = Part::text;
    std::size_t column = 0;
    std::string text;

    bool operator==(const Piece&) const = default;
  };
  using Word = std::vector<Piece>;

  /// The placeholder that `text` begins with. Its `text` is as it was written.
  std::optional<Piece> match(std::string_view text, bool after_dollar);
  Word parse_word(std::string_view text);
  void parse_script(std::string_view script);
  static std::string fill(const Piece& piece, const Item& item);

  std::vector<std::string> columns_;
  std::vector<Word> words_;
  std::vector<std::string> unknown_columns_;
};

}  // namespace mesh
