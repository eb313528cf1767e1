// The program behind `mesh selftest`. It loads the driver, which `mesh` itself never does.
#include <unistd.h>

#include "base/units.hpp"
#include "gpu_test.hpp"
#include "host_test.hpp"
#include "input/arguments.hpp"
#include "keeper.hpp"
#include "show/interrupt.hpp"

namespace mesh::selftest {
namespace {

cli::Syntax syntax() {
  return {.name = "selftest gpu",
          .summary = "Check a GPU through a temporary fleet, and time mesh beside a bare loop",
          .options = {{"card", "N", "Which of the listed cards to use (default 0)"},
                      {"time", "D", "How long each timed run takes (default 10s)"},
                      {"small", "", "Give the card very little work"},
                      {"json", "", "Print JSON"},
                      {"dir", "DIR", "Ignored: the fleet has a temporary folder", '\0', true}},
          .examples = {"mesh selftest gpu"}};
}

Result<GpuTest> read_test(const cli::Arguments& arguments) {
  const auto card = arguments.number("card", 0, 0, INT32_MAX);
  if (!card) return card.error();
  const auto time_ms = arguments.milliseconds("time", to_ms(settings.timing));
  if (!time_ms) return time_ms.error();
  if (*time_ms == 0 || *time_ms > to_ms(settings.longest_timing)) {
    return bad_input("--time must be over 0 and at most {}",
                     format_duration(settings.longest_timing));
  }
  return GpuTest{.card = static_cast<std::size_t>(*card),
                 .timing = from_ms(*time_ms),
                 .sizes = arguments.has("small") ? small_sizes : full_sizes,
                 .json = arguments.has("json")};
}

int conclude(const Result<int>& outcome, cli::Console& console) {
  console.flush();
  if (outcome) return *outcome;
  console.note(outcome.error().message);
  return static_cast<int>(outcome.error().fault);
}

Result<int> perform(Words words, cli::Console& console) {
  auto named = words.begin();
  while (named != words.end() && (*named == "--json" || named->starts_with("--dir"))) {
    named += *named == "--dir" && named + 1 != words.end() ? 2 : 1;
  }
  if (named == words.end() || *named != "gpu") return run_host_test(words, console);
  words.erase(named);
  const auto arguments = cli::parse_arguments(syntax(), words);
  if (!arguments) return arguments.error();
  if (!arguments->help.empty()) {
    console.print(arguments->help);
    return 0;
  }
  const auto test = read_test(*arguments);
  if (!test) return test.error();
  return run_kept([&](const std::string& folder) {
    return conclude(run_gpu_test(*test, folder, console), console);
  });
}

}  // namespace
}  // namespace mesh::selftest

int main(int argc, char** argv) {
  mesh::cli::handle_signals();
  mesh::cli::Console console(STDOUT_FILENO, STDERR_FILENO);
  return mesh::selftest::conclude(mesh::selftest::perform({argv + 1, argv + argc}, console),
                                  console);
}
