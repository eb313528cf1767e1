// Words, quantities, quoted texts and symbols, and advice for the symbols of other languages.
#include "policy/select_lexer.hpp"

#include <algorithm>
#include <array>
#include <optional>

#include "base/scanning.hpp"

namespace mesh::selection {
namespace {

/// Each stands before those that it starts with.
constexpr std::array<std::string_view, 13> symbols{"&&", "||", "==", "!=", "<=", ">=", "!~",
                                                   "<",  ">",  "~",  "!",  "(",  ")"};

constexpr std::array<std::pair<std::string_view, std::string_view>, 9> mistakes{{{"===", "=="},
                                                                                 {"!==", "!="},
                                                                                 {"=~", "~"},
                                                                                 {"=>", ">="},
                                                                                 {"=<", "<="},
                                                                                 {"<>", "!="},
                                                                                 {"=", "=="},
                                                                                 {"&", "&&"},
                                                                                 {"|", "||"}}};

bool is_space(char c) {
  return c == ' ' || c == '\t' || c == '\n' || c == '\r';
}

bool is_control(char c) {
  return (static_cast<unsigned char>(c) < ' ' && !is_space(c)) || c == '\x7f';
}

bool is_letter(char c) {
  return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '_';
}

bool is_quote(char c) {
  return c == '"' || c == '\'';
}

bool is_in_word(char c) {
  return is_letter(c) || is_digit(c) || static_cast<unsigned char>(c) >= 0x80 ||
         std::string_view{".-/:%"}.find(c) != std::string_view::npos;
}

class Lexer {
 public:
  explicit Lexer(std::string_view expression) : expression_(expression) {}

  Result<Token> next() {
    while (is_space(peek())) ++at_;
    Token token{.first = at_};
    if (const auto filled = fill(token); !filled) return filled.error();
    token.end = at_;
    return token;
  }

 private:
  char peek(std::size_t ahead = 0) const {
    return at_ + ahead < expression_.size() ? expression_[at_ + ahead] : '\0';
  }

  Result<> fill(Token& token) {
    if (at_ == expression_.size()) return {};
    if (is_quote(peek())) {
      token.kind = Token::Kind::text;
      return take_quoted(token.value);
    }
    const bool quantity = is_digit(peek(peek() == '-' || peek() == '.' ? 1 : 0));
    if (!quantity && !is_letter(peek())) return take_symbol(token);
    token.kind = quantity ? Token::Kind::quantity : Token::Kind::word;
    for (; is_in_word(peek()); ++at_) token.value += peek();
    if (!quantity && token.value.ends_with('.') && is_quote(peek())) {
      return take_quoted(token.value);
    }
    return {};
  }

  /// A backslash escapes the quote and itself, and is otherwise an ordinary character.
  Result<> take_quoted(std::string& value) {
    const std::size_t first = at_;
    const char quote = peek();
    for (++at_; peek() != quote; ++at_) {
      if (at_ == expression_.size()) {
        return error_at(expression_, first, fmt::format("this text has no closing {}", quote));
      }
      if (peek() == '\\' && (peek(1) == quote || peek(1) == '\\')) ++at_;
      value += peek();
    }
    ++at_;
    return {};
  }

  Result<> take_symbol(Token& token) {
    const std::string_view rest = expression_.substr(at_);
    const auto* found = std::find_if(symbols.begin(), symbols.end(),
                                     [&](auto symbol) { return rest.starts_with(symbol); });
    const std::size_t length = found == symbols.end() ? 0 : found->size();
    for (const auto& [wrong, right] : mistakes) {
      if (wrong.size() > length && rest.starts_with(wrong)) {
        return error_at(expression_, at_, fmt::format("write {} in place of {}", right, wrong));
      }
    }
    if (length == 0) {
      const bool ascii = static_cast<unsigned char>(peek()) < 0x80;
      return error_at(
          expression_, at_,
          fmt::format("{} has no meaning here; text goes in plain quotes, \"like this\"",
                      ascii ? fmt::format("'{}'", peek()) : "this character"));
    }
    token.kind = Token::Kind::symbol;
    token.value = *found;
    at_ += length;
    return {};
  }

  std::string_view expression_;
  std::size_t at_ = 0;
};

}  // namespace

Result<std::vector<Token>> tokens_of(std::string_view expression) {
  for (std::size_t at = 0; at < expression.size(); ++at) {
    if (is_control(expression[at]))
      return error_at(expression, at, "remove this control character");
  }
  Lexer lexer(expression);
  std::vector<Token> tokens;
  do {
    auto token = lexer.next();
    if (!token) return token.error();
    tokens.push_back(std::move(*token));
  } while (tokens.back().kind != Token::Kind::end);
  return tokens;
}

Error error_at(std::string_view expression, std::size_t offset, std::string_view what) {
  const std::string_view before = expression.substr(0, offset);
  const auto characters = std::count_if(before.begin(), before.end(),
                                        [](unsigned char byte) { return (byte & 0xC0U) != 0x80U; });
  return bad_input("--select, column {}: {}", characters + 1, what);
}

}  // namespace mesh::selection
