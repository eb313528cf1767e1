// Cuts the text of a --select expression into tokens.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.hpp"

namespace mesh::selection {

struct Token {
  /// A quantity starts like a number. What its unit means depends on what it is compared with.
  enum class Kind : std::uint8_t { word, quantity, text, symbol, end };

  Kind kind = Kind::end;
  /// Without quotes and escapes.
  std::string value;
  /// The bytes [first, end) of the expression.
  std::size_t first = 0;
  std::size_t end = 0;

  bool is(std::string_view symbol) const { return kind == Kind::symbol && value == symbol; }
};

/// The last token is the only one of kind `end`.
Result<std::vector<Token>> tokens_of(std::string_view expression);

/// An error that names the column of a byte, in characters from 1.
Error error_at(std::string_view expression, std::size_t offset, std::string_view what);

}  // namespace mesh::selection
