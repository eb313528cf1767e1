// Turns verdicts into records.
#include "commands/scores.hpp"

#include "show/text.hpp"

namespace mesh::cli {

Records scores_of(const std::vector<msg::Verdict>& verdicts, const Fleet& fleet) {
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
  }
  return scores;
}

}  // namespace mesh::cli
