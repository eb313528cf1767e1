// Turns the text of a --select expression into a tree whose types have been checked.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.hpp"
#include "policy/select_fields.hpp"

namespace mesh::selection {

/// Far more than anybody types, and little enough for a leader to evaluate at every pass.
constexpr std::size_t max_expression_bytes = 2048;
/// Of parentheses and `!`.
constexpr std::size_t max_depth = 32;

/// A field, or with none a constant.
struct Operand {
  const Field* field = nullptr;
  std::string key;
  Value constant;
};

enum class Relation : std::uint8_t { equal, less, at_most, greater, at_least, matches };

struct Condition {
  enum class Kind : std::uint8_t { any_of, all_of, comparison, has_label };

  Kind kind = Kind::comparison;
  /// By `!`, `!=` or `!~`.
  bool negated = false;
  /// Of `any_of` and `all_of`.
  std::vector<Condition> parts;
  /// Two for a comparison, and one for `has_label`.
  std::vector<Operand> operands;
  Relation relation = Relation::equal;
  /// What both operands are compared as; never a label.
  Type type = Type::text;
  /// The bytes [first, end) of the expression.
  std::size_t first = 0;
  std::size_t end = 0;
};

Result<Condition> parse(std::string_view expression);

}  // namespace mesh::selection
