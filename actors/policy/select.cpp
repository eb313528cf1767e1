// Evaluates a parsed expression in three-valued logic, and finds the part that is to blame.
#include "policy/select.hpp"

#include <algorithm>

#include "policy/select_parser.hpp"

namespace mesh {
namespace selection {
namespace {

using Kind = Condition::Kind;

/// In this order, "and" is the least and "or" the greatest.
enum class Truth : std::uint8_t { no, unknown, yes };

/// A reason names no more fields than this, and no more values of one.
constexpr std::size_t most_shown = 8;

Truth truth_of(bool holds) {
  return holds ? Truth::yes : Truth::no;
}

Truth negate_if(bool negated, Truth truth) {
  return negated && truth != Truth::unknown ? truth_of(truth == Truth::no) : truth;
}

bool holds(Relation relation, const Value& left, const Value& right) {
  switch (relation) {
    case Relation::equal:
      return left == right;
    case Relation::less:
      return left < right;
    case Relation::at_most:
      return left <= right;
    case Relation::greater:
      return left > right;
    case Relation::at_least:
      return left >= right;
    default:
      return matches_pattern(std::get<std::string>(left), std::get<std::string>(right));
  }
}

/// A label that is missing, or is not of the type, equals nothing and has no place in an order.
Reading read(const Operand& operand, const Condition& comparison, const Subject& subject) {
  if (operand.field == nullptr) return std::vector<Value>{operand.constant};
  Reading reading = operand.field->read(subject, operand.key);
  if (!reading || operand.field->type != Type::label || comparison.type == Type::text) {
    return reading;
  }
  if (!reading->empty()) {
    const auto value = parse_value(comparison.type, std::get<std::string>(reading->front()));
    if (value) return std::vector<Value>{*value};
  }
  return comparison.relation == Relation::equal ? Reading{std::in_place} : std::nullopt;
}

Truth compare(const Condition& comparison, const Subject& subject) {
  const Reading lefts = read(comparison.operands.front(), comparison, subject);
  const Reading rights = read(comparison.operands.back(), comparison, subject);
  if (!lefts || !rights) return Truth::unknown;
  for (const Value& left : *lefts) {
    for (const Value& right : *rights) {
      if (holds(comparison.relation, left, right)) return Truth::yes;
    }
  }
  return Truth::no;
}

Truth evaluate(const Condition& condition, const Subject& subject) {
  Truth truth = truth_of(condition.kind == Kind::all_of);
  if (condition.kind == Kind::comparison) {
    truth = compare(condition, subject);
  } else if (condition.kind == Kind::has_label) {
    const Reading label = read(condition.operands.front(), condition, subject);
    truth = label ? truth_of(!label->empty()) : Truth::unknown;
  }
  for (const Condition& part : condition.parts) {
    const Truth other = evaluate(part, subject);
    truth = condition.kind == Kind::all_of ? std::min(truth, other) : std::max(truth, other);
  }
  return negate_if(condition.negated, truth);
}

/// The smallest part that by itself makes the whole what it is.
const Condition* blamed(const Condition& condition, Truth truth, const Subject& subject) {
  if (condition.kind != Kind::all_of || condition.negated) return &condition;
  for (const Condition& part : condition.parts) {
    if (evaluate(part, subject) == truth) return blamed(part, truth, subject);
  }
  return &condition;
}

std::string fact_of(const Operand& operand, const Subject& subject) {
  const std::string name = fmt::format("{}{}", operand.field->name, operand.key);
  const Reading reading = operand.field->read(subject, operand.key);
  if (!reading) return name + " is unknown";
  if (reading->empty()) return "it has no " + name;
  std::string values;
  for (std::size_t i = 0; i < std::min(reading->size(), most_shown); ++i) {
    values += (i == 0 ? "" : " and ") + format_value(operand.field->type, reading->at(i));
  }
  return name + " is " + values;
}

void add_facts(const Condition& condition, const Subject& subject,
               std::vector<std::string>& facts) {
  for (const Operand& operand : condition.operands) {
    if (operand.field == nullptr || facts.size() == most_shown) continue;
    std::string fact = fact_of(operand, subject);
    if (std::find(facts.begin(), facts.end(), fact) == facts.end()) {
      facts.push_back(std::move(fact));
    }
  }
  for (const Condition& part : condition.parts) add_facts(part, subject, facts);
}

std::string why_not(std::string_view expression, const Subject& subject) {
  if (expression.empty()) return {};
  const auto whole = parse(expression);
  if (!whole) return whole.error().message;
  const Truth truth = evaluate(*whole, subject);
  if (truth == Truth::yes) return {};
  const Condition& part = *blamed(*whole, truth, subject);
  std::string why =
      fmt::format("--select needs {}", expression.substr(part.first, part.end - part.first));
  std::vector<std::string> facts;
  add_facts(part, subject, facts);
  for (const std::string& fact : facts) why += (&fact == &facts.back() ? ", and " : ", ") + fact;
  std::replace_if(
      why.begin(), why.end(), [](unsigned char byte) { return byte < ' '; }, ' ');
  return why;
}

}  // namespace
}  // namespace selection

Result<> check_selection(std::string_view expression) {
  if (expression.empty()) return {};
  const auto parsed = selection::parse(expression);
  if (!parsed) return parsed.error();
  return {};
}

bool Selections::selects(const std::string& expression, const msg::MemberView& member) {
  if (expression.empty()) return true;
  const auto [known, new_expression] = known_.try_emplace(expression);
  if (new_expression) {
    if (auto parsed = selection::parse(expression)) {
      known->second.condition = std::make_shared<selection::Condition>(std::move(*parsed));
    }
  }
  if (!known->second.condition) return false;
  const auto [verdict, new_member] = known->second.verdicts.try_emplace(member.record.front().id);
  if (new_member) {
    verdict->second =
        selection::evaluate(*known->second.condition, {&member, fleet_}) == selection::Truth::yes;
  }
  return verdict->second;
}

std::string why_not_selected(std::string_view expression, const msg::MemberView& member,
                             const msg::FleetView* fleet) {
  return selection::why_not(expression, {&member, fleet});
}

}  // namespace mesh
