// Files of items as people save them: lines, NUL-separated names and CSV.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.hpp"
#include "exec/item_list.hpp"

namespace mesh::cli {

struct ItemFileLimits {
  /// The file is held in memory while it is read.
  static constexpr std::size_t file_bytes = std::size_t{1} << 30U;
  /// Half of what Linux allows for one argument or variable, which leaves room for text around it.
  static constexpr std::size_t value_bytes = std::size_t{64} << 10U;
};

struct ItemFile {
  /// As messages call it.
  std::string name;
  std::string content;

  /// "name:line: `message`", as bad input.
  Error error_at(std::size_t line, std::string_view message) const;
};

/// What reading found beside the items.
struct ItemFileFacts {
  std::vector<std::string> columns;
  std::vector<std::string> warnings;
};

/// How large a file may be, and what its refusal advises.
struct FileBound {
  std::size_t bytes = ItemFileLimits::file_bytes;
  std::string_view advice = "split it into several jobs";
};

/// `-` is stdin. A regular file that is over the bound is refused unread.
Result<ItemFile> load_item_file(const std::string& path, const FileBound& bound = {});

/// Drops a byte-order mark, and turns UTF-16 and UTF-32 into UTF-8.
Result<> convert_to_utf8(ItemFile& file);

/// Does that, and refuses workbooks and NUL bytes.
Result<> decode_text(ItemFile& file);

Result<ItemFileFacts> read_lines(ItemFile file, ItemListWriter& items);
Result<ItemFileFacts> read_nul_separated(const ItemFile& file, ItemListWriter& items);

/// `wanted` are the column names that the command uses; they help to find the header.
Result<ItemFileFacts> read_csv(ItemFile file, const std::vector<std::string>& wanted,
                               ItemListWriter& items);

}  // namespace mesh::cli
