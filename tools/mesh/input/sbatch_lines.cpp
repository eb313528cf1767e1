// Knows sbatch's options by their names, letters and abbreviations, as getopt_long does.
#include "input/sbatch_lines.hpp"

#include <algorithm>
#include <array>

#include "show/text.hpp"

namespace mesh::cli {
namespace {

struct SbatchOption {
  std::string_view name;
  char letter = '\0';
  bool is_flag = false;
  /// What to do instead, for one that is ignored.
  std::string_view advice;
};

constexpr auto sbatch_options = std::to_array<SbatchOption>({
    {"account", 'A'},
    {"array", 'a'},
    {"chdir", 'D'},
    {"cpus-per-gpu"},
    {"cpus-per-task", 'c'},
    {"dependency", 'd'},
    {"error", 'e'},
    {"exclude", 'x'},
    {"export"},
    {"gpus", 'G'},
    {"gpus-per-node"},
    {"gpus-per-task"},
    {"gres"},
    {"hold", 'H', true},
    {"job-name", 'J'},
    {"mem"},
    {"mem-per-cpu"},
    {"mem-per-gpu"},
    {"no-requeue", '\0', true},
    {"nodelist", 'w'},
    {"nodes", 'N'},
    {"ntasks", 'n'},
    {"ntasks-per-node"},
    {"open-mode"},
    {"output", 'o'},
    {"partition", 'p'},
    {"time", 't'},
    // mesh always does what these two ask.
    {"parsable", '\0', true},
    {"requeue", '\0', true},

    {"begin", 'b', false, "use --hold, and `mesh release` when it is time"},
    {"constraint", 'C', false, "use --select, with members' labels"},
    {"exclusive", '\0', true, "--cores N gives an item CPUs of its own"},
    {"input", 'i', false, "an item's stdin is empty, so redirect it in the script"},
    {"licenses", 'L', false, "use --resource NAME=N"},
    {"mail-type", '\0', false, "mesh sends no mail"},
    {"mail-user", '\0', false, "mesh sends no mail"},
    {"nice", '\0', true, "use --priority, where higher goes first"},
    {"qos", 'q', false, "a queue, chosen by -q, holds such limits"},
    {"signal", '\0', false, "mesh's --signal and --grace say how an item is stopped"},
});

/// `typed` is `-c` or `--cpus-per-task`, or the beginning of only one long name.
const SbatchOption* find_sbatch_option(std::string_view typed) {
  if (typed == "--workdir") typed = "--chdir";
  if (typed == "--tasks-per-node") typed = "--ntasks-per-node";
  const bool is_long = typed.starts_with("--");
  std::vector<const SbatchOption*> begun;
  for (const SbatchOption& option : sbatch_options) {
    if (is_long ? option.name == typed.substr(2) : option.letter == typed[1]) return &option;
    if (is_long && option.name.starts_with(typed.substr(2))) begun.push_back(&option);
  }
  // Fewer letters may as well begin an option that is not listed here.
  return begun.size() == 1 && typed.size() >= 5 ? begun.front() : nullptr;
}

std::string advice_on_unknown(std::string_view typed) {
  Words names;
  for (const SbatchOption& option : sbatch_options)
    names.push_back("--" + std::string{option.name});
  const std::string meant = typed.starts_with("--") ? nearest(typed, names) : "";
  return meant.empty() ? "mesh has nothing like it" : "did you mean " + meant + "?";
}

Result<> read_sbatch_line(const Directive& directive, ScriptFile& script, SbatchValues& values) {
  const auto refuse = [&](const std::string& why) {
    return script.source.error_at(directive.line, why);
  };
  for (auto word = directive.words.begin(); word != directive.words.end(); ++word) {
    if (*word == "hetjob" || *word == "packjob") {
      return refuse("mesh has no heterogeneous jobs; submit each part by itself");
    }
    if (word->size() < 2 || !word->starts_with('-')) {
      return refuse(fmt::format(
          "'{}' is not an option; write it like --name=VALUE, with plain dashes and no spaces",
          shortened(*word, 60)));
    }
    const bool is_long = word->starts_with("--");
    const std::string typed = word->substr(0, is_long ? word->find('=') : 2);
    const bool has_value = typed.size() < word->size();
    std::string value = has_value ? word->substr(typed.size() + (is_long ? 1 : 0)) : "";
    const SbatchOption* option = find_sbatch_option(typed);
    if (!has_value && word + 1 != directive.words.end() &&
        (option != nullptr ? !option->is_flag : !word[1].starts_with('-'))) {
      value = *++word;
    }
    if (option == nullptr || !option->advice.empty()) {
      script.warn(directive.line,
                  fmt::format("#SBATCH {} is ignored; {}", shortened(typed, 60),
                              option != nullptr ? option->advice : advice_on_unknown(typed)));
    } else if (!option->is_flag && value.empty()) {
      return refuse(fmt::format("#SBATCH {} has no value; give it one, or delete it", typed));
    } else if (option->is_flag && has_value && option->name != "requeue") {
      return refuse(fmt::format("#SBATCH {} takes no value; write it by itself", typed));
    } else {
      values[std::string{option->name}] = {directive.line, std::move(value)};
    }
  }
  return {};
}

}  // namespace

Result<SbatchValues> read_sbatch_lines(ScriptFile& script) {
  SbatchValues values;
  for (const Directive& directive : script.sbatch_lines) {
    if (const auto read = read_sbatch_line(directive, script, values); !read) return read.error();
  }
  return values;
}

}  // namespace mesh::cli
