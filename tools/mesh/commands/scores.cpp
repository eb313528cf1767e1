// Turns verdicts into records.
#include "commands/scores.hpp"

#include <algorithm>

#include "show/text.hpp"

namespace mesh::cli {
namespace {

Field unsupported_of(const msg::Verdict& verdict) {
  Records variants;
  std::string text;
  for (const msg::UnsupportedVariant& variant : verdict.unsupported) {
    variants.push_back({{"variant", variant.name}, {"why", variant.why}});
    // A compiler's reason has many lines.
    const std::string line = variant.why.substr(0, variant.why.find('\n'));
    text += fmt::format("{}{} ({})", text.empty() ? "" : ", ", variant.name, line);
  }
  return {"unsupported", std::move(variants), text};
}

}  // namespace

Records scores_of(const std::vector<msg::Verdict>& verdicts, const Fleet& fleet) {
  const bool has_variants = std::any_of(verdicts.begin(), verdicts.end(),
                                        [](const auto& one) { return !one.unsupported.empty(); });
  Records scores;
  for (const msg::Verdict& verdict : verdicts) {
    Records terms;
    std::vector<std::string> texts;
    for (const msg::ScoreTerm& term : verdict.terms) {
      terms.push_back({{"name", term.name}, {"value", term.value}});
      texts.push_back(fmt::format("{} {:.3g}", term.name, term.value));
    }
    scores.push_back({{"member", fleet.name_of(verdict.member)},
                      {"eligible", verdict.eligible},
                      {"score", verdict.eligible ? Value{verdict.score} : Value{}},
                      {"terms", std::move(terms), joined(texts)},
                      {"why", verdict.why}});
    if (has_variants) scores.back().push_back(unsupported_of(verdict));
  }
  return scores;
}

}  // namespace mesh::cli
