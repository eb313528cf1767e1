// A table that gives up columns until it fits a width.
#pragma once

#include "top/line.hpp"

namespace mesh::cli::top {

struct Column {
  std::string_view heading;
  /// When room is short, the column with the highest number goes first. Those with 0 stay.
  int spare = 0;
  /// The width to which it may be cut; 0 if it is shown whole or not at all.
  std::size_t least = 0;
  bool to_right = false;
  /// Kept even for shorter cells, so that a changing number does not shift its neighbours.
  std::size_t steady = 0;
};

/// A cell for each column.
using Row = std::vector<Line>;

/// A heading and a line for each row. A spare column in which every cell is empty is left out.
Lines grid(const std::vector<Column>& columns, const std::vector<Row>& rows, const Canvas& canvas);

}  // namespace mesh::cli::top
