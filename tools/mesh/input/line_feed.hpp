// The values of `mesh add --each-line`: from a file all at once, and from a pipe as they come.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include "base/descriptor.hpp"
#include "input/item_file.hpp"

namespace mesh::cli {

/// Refuses a value that could not be a line of an item file.
Result<> check_added_value(std::string_view value);

class LineFeed {
 public:
  /// `-` is stdin. A regular file is read and checked whole, so a bad line in it adds nothing.
  static Result<LineFeed> open(const std::string& path, bool nul_separated);

  /// Waits for at least one value, and gives none at the end. They are good until the next call.
  Result<std::vector<std::string_view>> next();

 private:
  Result<> load(const std::string& path);
  Result<> read_more();
  /// Takes whole values up to a bound, and stops before a bad one, which fails if it is the first.
  Result<std::vector<std::string_view>> split();

  ItemFile file_;
  Descriptor opened_;
  char separator_ = '\n';
  bool ended_ = false;
  /// Of the first value in the content that has not been taken.
  std::size_t offset_ = 0;
  std::size_t line_ = 1;
};

}  // namespace mesh::cli
