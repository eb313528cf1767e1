// Translates sbatch's options. A batch script runs once, so one item gets all that its tasks need.
#include "input/sbatch_meaning.hpp"

#include <algorithm>
#include <cstdlib>

#include "input/gpu_options.hpp"
#include "input/sbatch_lines.hpp"
#include "input/slurm_values.hpp"
#include "policy/cards.hpp"
#include "show/text.hpp"

namespace mesh::cli {
namespace {

/// Remembers the first error, and goes on with harmless values.
class SbatchTranslator {
 public:
  SbatchTranslator(ScriptFile& script, SbatchValues values, const Arguments& stronger)
      : script_(script), values_(std::move(values)), stronger_(stronger) {}

  Result<SbatchMeaning> translate() {
    for (const auto& [theirs, ours] :
         {std::pair{"account", "project"}, std::pair{"array", "array"}, std::pair{"chdir", "cwd"},
          std::pair{"hold", "hold"}, std::pair{"job-name", "name"},
          std::pair{"partition", "queue"}}) {
      if (has(theirs)) set(theirs, ours, text(theirs));
    }
    if (has("no-requeue")) set("no-requeue", "crash-limit", "1");
    if (has("time")) read_time();
    const std::uint64_t tasks = read_tasks();
    const std::uint64_t gpus = read_gpus(tasks);
    read_memory(read_cpus(tasks, gpus), gpus);
    read_nodes();
    if (has("dependency")) read_dependency();
    if (has("export")) read_export();
    read_outputs();
    if (!outcome_) return outcome_.error();
    return std::move(meaning_);
  }

 private:
  bool has(std::string_view name) const { return values_.contains(name); }
  const std::string& text(std::string_view name) const { return values_.find(name)->second.text; }
  std::size_t line(std::string_view name) const { return values_.find(name)->second.line; }

  void set(std::string_view from, std::string option, std::string value) {
    meaning_.settings.push_back({line(from), std::move(option), std::move(value)});
  }

  void refuse(std::string_view name, std::string_view why) {
    if (!outcome_) return;
    outcome_ = script_.source.error_at(line(name), fmt::format("#SBATCH --{}: {}", name, why));
  }

  void ignore(std::string_view name, std::string_view why) {
    script_.warn(line(name), fmt::format("#SBATCH --{}={} is ignored; {}", name,
                                         shortened(text(name), 60), why));
  }

  template <class Value>
  Value checked(std::string_view name, const Result<Value>& read, const Value& harmless = {}) {
    if (!read) refuse(name, read.error().message);
    return read ? *read : harmless;
  }

  std::uint64_t count(std::string_view name, std::string_view digits, std::uint64_t least = 1) {
    return checked(name, parse_slurm_count(digits, least), least);
  }

  /// The one of these that the script gives, or nothing.
  std::string_view one_of(std::initializer_list<std::string_view> names) {
    std::string_view found;
    for (const std::string_view name : names) {
      if (!has(name)) continue;
      if (!found.empty()) refuse(name, fmt::format("it excludes --{}; keep one", found));
      found = name;
    }
    return found;
  }

  void read_time() {
    const std::uint64_t seconds = checked("time", parse_slurm_seconds(text("time")));
    if (seconds != 0) set("time", "item-timeout", fmt::format("{}s", seconds));
  }

  std::uint64_t read_tasks() {
    // In a gang, each rank is a task.
    if (stronger_.has("ranks")) return 1;
    if (has("nodes") &&
        count("nodes", text("nodes").substr(0, text("nodes").find_first_of("-,"))) > 1) {
      ignore("nodes", "the script runs once, on one member. To span members, submit it with -n N");
    }
    tasks_from_ = has("ntasks") ? "ntasks" : "ntasks-per-node";
    if (!has(tasks_from_)) return 1;
    meaning_.copy.tasks = static_cast<std::uint32_t>(count(tasks_from_, text(tasks_from_)));
    return meaning_.copy.tasks;
  }

  /// `[TYPE:]COUNT`. After `gpu:` the count may be left out.
  std::uint64_t gpus_in(std::string_view name, const std::string& request) {
    const Words parts = split_list(request, ':');
    const bool counted = parts.size() > 1 || name != "gres" ||
                         request.find_first_not_of("0123456789") == std::string::npos;
    if (parts.size() > 2) refuse(name, "write it like gpu:2 or gpu:TYPE:2");
    if (parts.size() > 1 || !counted) {
      script_.warn(line(name), fmt::format("#SBATCH --{}: the GPU type '{}' is ignored; choose "
                                           "cards with --select and gpu.model",
                                           name, shortened(parts.front(), 60)));
    }
    return counted ? count(name, parts.back(), 0) : 1;
  }

  std::uint64_t gpus_of(std::string_view name) {
    std::uint64_t gpus = 0;
    for (const std::string& entry : split_list(text(name), ',')) {
      if (name != "gres") {
        gpus += gpus_in(name, entry);
      } else if (entry == "gpu" || entry.starts_with("gpu:")) {
        gpus += entry == "gpu" ? 1 : gpus_in(name, entry.substr(4));
      } else if (entry != "none") {
        script_.warn(line(name), fmt::format("#SBATCH --gres={} is ignored; use --resource NAME=N "
                                             "for what members offer under a name",
                                             shortened(entry, 60)));
      }
    }
    return std::min(gpus, SlurmLimits::count);
  }

  std::uint64_t read_gpus(std::uint64_t tasks) {
    std::uint64_t most = 0;
    std::string_view from;
    for (const std::string_view name : {"gres", "gpus", "gpus-per-node", "gpus-per-task"}) {
      const std::uint64_t gpus =
          has(name) ? gpus_of(name) * (name == "gpus-per-task" ? tasks : 1) : 0;
      if (gpus > most) from = name;
      most = std::max(most, gpus);
    }
    if (most > 0) set(from, "gpus", std::to_string(most));
    if (!stronger_.has("gpus")) return std::min(most, SlurmLimits::count);
    const auto millis = parse_gpus(stronger_.text("gpus"));
    return millis ? (*millis + whole_card - 1) / whole_card : 0;
  }

  std::uint64_t read_cpus(std::uint64_t tasks, std::uint64_t gpus) {
    const std::string_view name = one_of({"cpus-per-task", "cpus-per-gpu"});
    std::uint64_t cpus = tasks;
    if (name == "cpus-per-gpu" && gpus == 0) {
      ignore(name, "the job asks for no GPU");
    } else if (!name.empty()) {
      cpus = count(name, text(name)) * (name == "cpus-per-gpu" ? gpus : tasks);
    }
    if (cpus > 1 || name == "cpus-per-task") {
      set(name.empty() ? tasks_from_ : name, "cpus", std::to_string(cpus));
    }
    const auto given = stronger_.number(stronger_.has("cores") ? "cores" : "cpus",
                                        static_cast<std::int64_t>(cpus), 1);
    return given ? static_cast<std::uint64_t>(*given) : 1;
  }

  void read_memory(std::uint64_t cpus, std::uint64_t gpus) {
    const std::string_view name = one_of({"mem", "mem-per-cpu", "mem-per-gpu"});
    if (name.empty() || stronger_.has("mem")) return;
    const std::uint64_t each = checked(name, parse_slurm_bytes(text(name)));
    const std::uint64_t many = name == "mem-per-cpu" ? cpus : gpus;
    std::uint64_t bytes = each;
    if (name != "mem" && __builtin_mul_overflow(each, many, &bytes)) {
      refuse(name, "that is more memory than any host has; ask for less");
    } else if (bytes != 0) {
      set(name, "mem", fmt::format("{}B", bytes));
    } else {
      ignore(name, each == 0 ? "the job books no memory and has no limit on it"
                             : "the job asks for no GPU");
    }
  }

  void read_nodes() {
    if (has("nodelist")) {
      for (const std::string& node : checked("nodelist", parse_slurm_nodes(text("nodelist")))) {
        set("nodelist", "on", node);
      }
    }
    if (!has("exclude")) return;
    if (stronger_.has("select")) return ignore("exclude", "--select takes its place");
    Words terms = checked("exclude", parse_slurm_nodes(text("exclude")));
    for (std::string& term : terms) term = fmt::format("name != \"{}\"", term);
    set("exclude", "select", joined(terms, " && "));
  }

  /// One that cannot be kept is refused, since the job would start on data that is not ready.
  void read_dependency() {
    if (stronger_.has("after") || stronger_.has("after-failure") || stronger_.has("after-any")) {
      return;
    }
    const std::map<std::string, std::string> options{
        {"afterok", "after"}, {"afternotok", "after-failure"}, {"afterany", "after-any"}};
    for (const std::string& entry : split_list(text("dependency"), ',')) {
      Words parts = split_list(entry, ':');
      if (parts.size() == 1) parts.insert(parts.begin(), "afterany");
      const auto option = options.find(parts.front());
      parts.erase(parts.begin());
      const auto is_id = [](const std::string& part) {
        return !part.empty() && part.find_first_not_of("0123456789") == std::string::npos;
      };
      if (option == options.end() || !std::ranges::all_of(parts, is_id)) {
        return refuse("dependency",
                      fmt::format("mesh cannot wait for '{}'; use afterok, afternotok or afterany "
                                  "with job ids, or give --after on the command line",
                                  shortened(entry, 60)));
      }
      set("dependency", option->second, joined(parts, ","));
    }
  }

  void read_export() {
    Words entries = split_list(text("export"), ',');
    const auto take = [&](const char* upper, const char* lower) {
      return std::erase(entries, upper) + std::erase(entries, lower) > 0;
    };
    const bool all = take("ALL", "all");
    const bool nothing = take("NIL", "nil");
    take("NONE", "none");
    if (!all) set("export", "clean-env", "");
    // These stand for the login environment that Slurm would load.
    if (!all && !nothing) entries.insert(entries.begin(), {"HOME", "USER", "LOGNAME"});
    for (const std::string& entry : entries) {
      const std::string name = entry.substr(0, entry.find('='));
      const char* here = std::getenv(name.c_str());
      // Beside ALL, sbatch lets the submitter's value stand.
      if (name != entry && !(all && here != nullptr)) {
        set("export", "env", entry);
      } else if (here != nullptr) {
        set("export", "env", name + "=" + here);
      }
    }
  }

  void read_outputs() {
    ScriptCopy& copy = meaning_.copy;
    const std::string mode = has("open-mode") ? text("open-mode") : "truncate";
    copy.appends = mode == "append";
    if (!copy.appends && mode != "truncate") refuse("open-mode", "choose append or truncate");
    std::string obstacle;
    for (const std::string_view option : {"send", "fetch", "ranks", "pty"}) {
      if (stronger_.has(option)) obstacle = fmt::format("with --{}, mesh keeps the output", option);
    }
    for (const std::string_view name : {"output", "error"}) {
      if (!has(name)) continue;
      if (!obstacle.empty()) {
        ignore(name, obstacle);
      } else if (text(name) != "/dev/stdout" && text(name) != "/dev/stderr") {
        (name == "output" ? copy.output : copy.error) = text(name);
      }
    }
    if (!has("error")) copy.error = copy.output;
    if (!copy.output.empty()) meaning_.output_line = line("output");
  }

  ScriptFile& script_;
  SbatchValues values_;
  const Arguments& stronger_;
  std::string_view tasks_from_;
  SbatchMeaning meaning_;
  Result<> outcome_;
};

}  // namespace

Result<SbatchMeaning> translate_sbatch(ScriptFile& script, const Arguments& stronger) {
  auto values = read_sbatch_lines(script);
  if (!values) return values.error();
  return SbatchTranslator(script, std::move(*values), stronger).translate();
}

}  // namespace mesh::cli
