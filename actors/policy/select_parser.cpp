// A recursive descent over this grammar, which checks the types of each comparison:
//
//   any   = all { "||" all }
//   all   = unary { "&&" unary }
//   unary = "!" unary | "(" any ")" | "has" "(" label ")" | operand relation operand | flag
#include "policy/select_parser.hpp"

#include <algorithm>
#include <array>

#include "policy/select_lexer.hpp"

namespace mesh::selection {
namespace {

using Kind = Condition::Kind;

struct Operator {
  std::string_view symbol;
  Relation relation;
  bool negated = false;
};

constexpr std::array<Operator, 8> operators{{{"==", Relation::equal},
                                             {"!=", Relation::equal, true},
                                             {"<", Relation::less},
                                             {"<=", Relation::at_most},
                                             {">", Relation::greater},
                                             {">=", Relation::at_least},
                                             {"~", Relation::matches},
                                             {"!~", Relation::matches, true}}};

const Operator* operator_of(const Token& token) {
  const auto* found = std::find_if(operators.begin(), operators.end(),
                                   [&](const Operator& one) { return token.is(one.symbol); });
  return found == operators.end() ? nullptr : found;
}

bool is_word(const Token& token, std::string_view word) {
  return token.kind == Token::Kind::word && token.value == word;
}

bool is_flag(const Token& token) {
  return is_word(token, "true") || is_word(token, "false");
}

const Field* field_of(const Token& token) {
  return token.kind == Token::Kind::word ? find_field(token.value) : nullptr;
}

Operand operand_of(const Field& field, const Token& token) {
  return {.field = &field, .key = token.value.substr(field.name.size())};
}

Type type_of(const Token& token) {
  if (const Field* field = field_of(token)) return field->type;
  if (token.kind == Token::Kind::quantity) return type_of_quantity(token.value);
  return is_flag(token) ? Type::flag : Type::text;
}

bool is_textual(Type type) {
  return type == Type::text || type == Type::label;
}

/// A field decides before a constant does, and a label follows the other side.
Type common_type(const Token& left, const Token& right) {
  const bool by_left =
      field_of(left) != nullptr ? type_of(left) != Type::label : type_of(right) == Type::label;
  const Type type = type_of(by_left ? left : right);
  return type == Type::label ? Type::text : type;
}

class Parser {
 public:
  Parser(std::string_view expression, std::vector<Token> tokens)
      : expression_(expression), tokens_(std::move(tokens)) {}

  Result<Condition> whole() {
    auto condition = list(Kind::any_of, 0);
    if (condition && peek().kind != Token::Kind::end) return misplaced("&& or ||");
    return condition;
  }

 private:
  const Token& peek() const { return tokens_.at(at_); }
  std::size_t taken_end() const { return tokens_.at(at_ - 1).end; }

  bool take(std::string_view symbol) {
    const bool there = peek().is(symbol);
    if (there) ++at_;
    return there;
  }

  std::string_view source(const Token& token) const {
    return expression_.substr(token.first, token.end - token.first);
  }

  template <class... Args>
  Error fail(const Token& token, fmt::format_string<Args...> format, Args&&... args) const {
    return error_at(expression_, token.first, fmt::format(format, std::forward<Args>(args)...));
  }

  Error misplaced(std::string_view expected) const {
    const Token& token = peek();
    if (token.kind == Token::Kind::end) return fail(token, "it ends where {} should be", expected);
    if (is_word(token, "and")) return fail(token, "write && in place of and");
    if (is_word(token, "or")) return fail(token, "write || in place of or");
    return fail(token, "{} stands where {} should be", source(token), expected);
  }

  Result<Condition> list(Kind kind, std::size_t depth) {
    Condition condition{.kind = kind, .first = peek().first};
    do {
      auto part = kind == Kind::any_of ? list(Kind::all_of, depth) : unary(depth);
      if (!part) return part;
      condition.parts.push_back(std::move(*part));
    } while (take(kind == Kind::any_of ? "||" : "&&"));
    if (condition.parts.size() == 1) return std::move(condition.parts.front());
    condition.end = taken_end();
    return condition;
  }

  Result<Condition> unary(std::size_t depth) {
    if (depth > max_depth) return fail(peek(), "it nests over {} deep; simplify it", max_depth);
    const std::size_t first = peek().first;
    const bool negated = take("!");
    auto condition = negated ? unary(depth + 1) : primary(depth);
    if (!condition) return condition;
    condition->negated = condition->negated != negated;
    condition->first = first;
    condition->end = taken_end();
    return condition;
  }

  Result<Condition> primary(std::size_t depth) {
    if (take("(")) {
      auto inner = list(Kind::any_of, depth + 1);
      if (inner && !take(")")) return misplaced("&&, || or )");
      return inner;
    }
    if (is_word(peek(), "not")) return fail(peek(), "write ! in place of not");
    if (is_word(peek(), "has")) return has_label();
    const Token& left = peek();
    if (const auto taken = take_operand(false); !taken) return taken.error();
    const Token& symbol = peek();
    if (operator_of(symbol) == nullptr) return flag(left);
    ++at_;
    const Token& right = peek();
    if (const auto taken = take_operand(is_textual(type_of(left))); !taken) return taken.error();
    return comparison(left, symbol, right);
  }

  Result<Condition> has_label() {
    ++at_;
    if (!take("(")) return misplaced("(label.KEY)");
    const Token& label = peek();
    if (type_of(label) != Type::label) return misplaced("label.KEY");
    ++at_;
    if (!take(")")) return misplaced(")");
    return Condition{.kind = Kind::has_label, .operands = {operand_of(*field_of(label), label)}};
  }

  /// A shell takes the quotes from a text, which then looks like a field.
  Result<> take_operand(bool text_expected) {
    const Token& token = peek();
    if (token.kind == Token::Kind::symbol || token.kind == Token::Kind::end) {
      return misplaced("a field or a value");
    }
    ++at_;
    if (token.kind != Token::Kind::word || is_flag(token) || field_of(token) != nullptr) return {};
    const std::string nearest = nearest_field(token.value);
    if (text_expected && (nearest.empty() || token.value.find('.') == std::string::npos)) {
      return needs_quotes(token);
    }
    if (!nearest.empty()) {
      return fail(token, "there is no field {}; did you mean {}?", source(token), nearest);
    }
    return fail(token, "there is no field {0}; a label is label.{0}, and the fields are {1}",
                source(token), field_names());
  }

  Error needs_quotes(const Token& token) const {
    return fail(token, "text goes in quotes: write \"{}\", and the whole expression in single ones",
                source(token));
  }

  Result<Condition> flag(const Token& token) const {
    if (type_of(token) == Type::label) {
      return fail(token, "compare {0} with a value, or write has({0})", source(token));
    }
    if (type_of(token) != Type::flag) return misplaced("one of == != < <= > >= ~ !~");
    auto value = operand(token, Type::flag, token);
    if (!value) return value.error();
    return Condition{.operands = {std::move(*value), {.constant = 1.0}}, .type = Type::flag};
  }

  Result<Condition> comparison(const Token& left, const Token& symbol, const Token& right) const {
    if (field_of(left) == nullptr && field_of(right) == nullptr) {
      return fail(left, "this compares two values; one side must be a field, without quotes");
    }
    const Operator& how = *operator_of(symbol);
    const Type type = common_type(left, right);
    auto first = operand(left, type, right);
    if (!first) return first.error();
    auto second = operand(right, type, left);
    if (!second) return second.error();
    if (how.relation == Relation::matches) {
      if (type != Type::text || right.kind != Token::Kind::text) {
        return fail(symbol, "{} goes between text and a pattern, as in name ~ \"lab-*\"",
                    how.symbol);
      }
    } else if (how.relation != Relation::equal && (type == Type::text || type == Type::flag)) {
      return fail(symbol, "{} has no order; compare it with == or !=", type_name(type));
    }
    return Condition{.negated = how.negated,
                     .operands = {std::move(*first), std::move(*second)},
                     .relation = how.relation,
                     .type = type};
  }

  Result<Operand> operand(const Token& token, Type type, const Token& other) const {
    const Type own = type_of(token);
    const bool quantity = token.kind == Token::Kind::quantity;
    if (quantity && type == Type::text) return needs_quotes(token);
    if (!quantity && own != type && own != Type::label) {
      return fail(token, "{} is {}, and {} is {}", source(token), type_name(own), source(other),
                  type_name(type));
    }
    if (const Field* field = field_of(token)) return operand_of(*field, token);
    auto value = parse_value(type, token.value);
    if (value) return Operand{.constant = std::move(*value)};
    if (type_of(other) == Type::label) return needs_quotes(token);
    return fail(token, "{}", value.error().message);
  }

  std::string_view expression_;
  std::vector<Token> tokens_;
  std::size_t at_ = 0;
};

}  // namespace

Result<Condition> parse(std::string_view expression) {
  if (expression.size() > max_expression_bytes) {
    return bad_input("--select has {} bytes, and the limit is {}; give the members a label",
                     expression.size(), max_expression_bytes);
  }
  auto tokens = tokens_of(expression);
  if (!tokens) return tokens.error();
  return Parser(expression, std::move(*tokens)).whole();
}

}  // namespace mesh::selection
