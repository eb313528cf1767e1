// Chooses the columns and their widths.
#include "top/grid.hpp"

#include <algorithm>

namespace mesh::cli::top {
namespace {

constexpr std::size_t column_gap = 2;

struct Slot {
  std::size_t at = 0;
  Column column;
  std::size_t width = 0;
  std::size_t wanted = 0;
};

std::size_t total_of(const std::vector<Slot>& slots) {
  std::size_t total = 0;
  for (const Slot& slot : slots) total += slot.width + column_gap;
  return total - std::min(total, column_gap);
}

std::vector<Slot> slots_for(const std::vector<Column>& columns, const std::vector<Row>& rows,
                            const Canvas& canvas) {
  std::vector<Slot> slots;
  for (std::size_t at = 0; at < columns.size(); ++at) {
    const Column& column = columns[at];
    std::size_t widest = 0;
    for (const Row& row : rows) widest = std::max(widest, width_of(row.at(at), canvas.utf8));
    if (widest == 0 && column.spare != 0) continue;
    widest = std::max({widest, column.heading.size(), column.steady});
    slots.push_back(
        {at, column, column.least == 0 ? widest : std::min(widest, column.least), widest});
  }
  while (total_of(slots) > canvas.columns) {
    const auto first = std::max_element(
        slots.begin(), slots.end(),
        [](const Slot& one, const Slot& other) { return one.column.spare < other.column.spare; });
    if (first->column.spare == 0) break;
    slots.erase(first);
  }
  for (bool grew = true; grew;) {
    grew = false;
    for (Slot& slot : slots) {
      if (slot.width == slot.wanted || total_of(slots) >= canvas.columns) continue;
      ++slot.width;
      grew = true;
    }
  }
  return slots;
}

Line line_of(const Row& row, const std::vector<Slot>& slots, bool utf8) {
  Line line;
  std::size_t owed = 0;
  for (const Slot& slot : slots) {
    const Line cell = fitted(row.at(slot.at), slot.width, utf8);
    const std::size_t padding = slot.width - width_of(cell, utf8);
    if (padding == slot.width) {
      owed += padding + column_gap;
      continue;
    }
    line.push_back({std::string(owed + (slot.column.to_right ? padding : 0), ' ')});
    line.insert(line.end(), cell.begin(), cell.end());
    owed = column_gap + (slot.column.to_right ? 0 : padding);
  }
  return line;
}

}  // namespace

Lines grid(const std::vector<Column>& columns, const std::vector<Row>& rows, const Canvas& canvas) {
  const std::vector<Slot> slots = slots_for(columns, rows, canvas);
  Row headings;
  for (const Column& column : columns) {
    headings.push_back({{std::string{column.heading}, Style::faint}});
  }
  Lines lines{line_of(headings, slots, canvas.utf8)};
  for (const Row& row : rows) lines.push_back(line_of(row, slots, canvas.utf8));
  return lines;
}

}  // namespace mesh::cli::top
