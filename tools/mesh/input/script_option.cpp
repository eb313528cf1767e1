// Lays a script's options beneath those that were typed.
#include "input/script_option.hpp"

#include <algorithm>

#include "exec/script_copy.hpp"
#include "input/job_draft.hpp"
#include "input/sbatch_meaning.hpp"
#include "show/text.hpp"

namespace mesh::cli {
namespace {

using ScriptSettings = std::vector<ScriptSetting>;

bool is_named_in(std::string_view name, const Words& names) {
  return std::ranges::find(names, name) != names.end();
}

bool has_any_of(const Arguments& arguments, const Words& names) {
  return std::ranges::any_of(names, [&](const std::string& name) { return arguments.has(name); });
}

std::string_view before_equals(std::string_view setting) {
  return setting.substr(0, setting.find('='));
}

/// Whether a stronger source has already answered the question that this setting answers.
bool gives_way(const ScriptSetting& setting, const Arguments& stronger) {
  const std::string& option = setting.option;
  if (is_named_in(option, {"send", "fetch", "require"})) return false;
  if (option == "env" || option == "resource") {
    return std::ranges::any_of(stronger.all(option), [&](const std::string& one) {
      return before_equals(one) == before_equals(setting.value);
    });
  }
  if (option == "jobs" && stronger.text("array").find('%') != std::string::npos) return true;
  const std::vector<Words> rivals{{"array", "each-line", "null", "csv", "endless", "open", "ranks"},
                                  {"cpus", "cores"},
                                  {"spread", "pack"},
                                  {"after", "after-failure", "after-any"}};
  for (Words group : rivals) {
    if (!is_named_in(option, group)) continue;
    std::erase(group, "null");
    return has_any_of(stronger, group);
  }
  return stronger.has(option);
}

void lay_beneath(const ScriptSettings& settings, const Syntax& syntax, ScriptJob& job) {
  const Arguments stronger = job.arguments;
  for (const ScriptSetting& setting : settings) {
    if (gives_way(setting, stronger)) continue;
    const bool repeats = std::ranges::any_of(syntax.options, [&](const Option& option) {
      return option.name == setting.option && option.repeats;
    });
    Words& values = job.arguments.options[setting.option];
    if (!repeats) values.clear();
    const bool cap_is_given = setting.option == "array" && stronger.has("jobs");
    values.push_back(setting.value.substr(0, cap_is_given ? setting.value.find('%') : SIZE_MAX));
    if (!stronger.has(setting.option)) job.lines[setting.option] = setting.line;
  }
}

Result<ScriptSettings> read_mesh_lines(const ScriptFile& file, const Syntax& syntax) {
  const Words typed_only{"script", "shell", "program", "op", "setup", "dry-run", "json"};
  ScriptSettings settings;
  for (const Directive& directive : file.mesh_lines) {
    const auto refuse = [&](const std::string& why) {
      return file.source.error_at(directive.line, why);
    };
    const auto parsed = parse_arguments(syntax, directive.words);
    if (!parsed) return refuse(parsed.error().message);
    if (!parsed->help.empty()) return refuse("--help has no place in a script; delete it");
    if (!parsed->operands.empty()) {
      return refuse(fmt::format(
          "'{}' is not an option; write it like --name VALUE, with plain dashes, and quote a value "
          "that has spaces",
          shortened(parsed->operands.front(), 60)));
    }
    for (const auto& [option, values] : parsed->options) {
      if (is_named_in(option, typed_only)) {
        return refuse(fmt::format("--{} has no place in a script; delete it", option));
      }
      for (const std::string& value : values) settings.push_back({directive.line, option, value});
    }
  }
  return settings;
}

/// It stands where a command's first word does, so it must not look like a placeholder.
std::string script_name(const std::string& path) {
  std::string name = base_name(path);
  std::ranges::replace_if(
      name, [](char letter) { return letter == '{' || letter == '}'; }, '_');
  return name;
}

Result<> pack_into_arguments(ScriptCopy copy, ScriptJob& job) {
  Arguments& arguments = job.arguments;
  copy.text = job.file.source.content;
  copy.for_slurm = job.file.for_slurm;
  if (copy.for_slurm) {
    auto here = absolute_path(".");
    if (!here) return here.error();
    copy.submit_folder = std::move(*here);
    copy.is_array = has_any_of(arguments, {"array", "each-line", "csv", "endless", "open"});
  }
  arguments.options["script"] = {pack_script(copy)};
  arguments.operands.insert(arguments.operands.begin(), script_name(job.file.source.name));
  return {};
}

}  // namespace

Error ScriptJob::located(const Error& error) const {
  const std::string_view text = error.message;
  if (error.fault != Fault::bad_input) return error;
  for (auto at = text.find("--"); at != std::string_view::npos; at = text.find("--", at + 2)) {
    const std::size_t end = text.find_first_not_of("abcdefghijklmnopqrstuvwxyz-", at);
    const auto found = lines.find(text.substr(at + 2, end - at - 2));
    if (found != lines.end()) return file.source.error_at(found->second, text);
  }
  return error;
}

Result<ScriptJob> read_script_job(const Arguments& typed, const Syntax& syntax) {
  if (const auto one = typed.at_most_one_of({"script", "shell", "program"}); !one) {
    return one.error();
  }
  const std::string path = typed.text("script");
  if (path.empty()) return bad_input("--script is empty; name a file, or - for stdin");
  auto source =
      load_item_file(path, {.bytes = max_script_bytes, .advice = "ship its data with --send"});
  if (!source) return in_option("script", source.error());
  auto file = read_script_file(std::move(*source));
  if (!file) return file.error();
  ScriptJob job{.arguments = typed, .file = std::move(*file)};

  const auto own = read_mesh_lines(job.file, syntax);
  if (!own) return own.error();
  lay_beneath(*own, syntax, job);
  auto slurm = translate_sbatch(job.file, job.arguments);
  if (!slurm) return slurm.error();
  const bool has_queue = job.arguments.has("queue");
  lay_beneath(slurm->settings, syntax, job);
  job.names_partitions = !has_queue && job.arguments.has("queue");
  job.output_line = slurm->output_line;

  if (path == "-" && (job.arguments.text("each-line") == "-" || job.arguments.text("csv") == "-")) {
    return bad_input("the script and its items cannot both come from stdin; put one in a file");
  }
  if (const auto packed = pack_into_arguments(std::move(slurm->copy), job); !packed) {
    return packed.error();
  }
  return job;
}

void attach_script(const Arguments& arguments, msg::JobSpec& spec) {
  if (!arguments.has("script")) return;
  spec.setup = arguments.text("script");
  if (!unpack_script(spec.setup).for_slurm) return;
  // A submit from another such script, or from within Slurm, would pass on that job's variables.
  const Words given = arguments.all("env");
  std::erase_if(spec.env, [&](const std::string& variable) {
    return variable.starts_with("SLURM_") && !variable.starts_with("SLURM_CONF=") &&
           !is_named_in(variable, given);
  });
}

}  // namespace mesh::cli
