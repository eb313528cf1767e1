// Reads what a job runs and its items, and warns of commands that may not mean what they say.
#include "input/job_draft.hpp"

#include <fcntl.h>

#include <algorithm>

#include "base/files.hpp"
#include "exec/placeholders.hpp"
#include "exec/runnable.hpp"
#include "gpu/program.hpp"
#include "input/array.hpp"
#include "input/gang_options.hpp"
#include "input/item_file.hpp"
#include "input/scratch_file.hpp"
#include "input/shell_warning.hpp"
#include "show/text.hpp"

namespace mesh::cli {
namespace {

Result<> read_gpu_program(const Arguments& arguments, const std::string& path, JobDraft& draft) {
  if (arguments.has("each-line") || arguments.has("csv") || arguments.has("open")) {
    return bad_input("{} is a GPU program, whose items are numbers; use --array or --endless",
                     path);
  }
  const auto program = gpu::gather_program(path);
  if (!program) return program.error();
  if (auto sound = gpu::check_program(*program); !sound) return sound;
  auto file = scratch_file();
  if (!file) return file.error();
  draft.spec.programs.push_back({.name = program->name, .form = program->form});
  draft.programs.push_back(std::move(*file));
  return write_all(draft.programs.back().get(), as_bytes(program->bytes));
}

Result<> read_programs(const Arguments& arguments, JobDraft& draft) {
  for (const std::string& path : program_paths(arguments)) {
    if (gpu::form_named(path) != msg::Form::native) {
      if (auto read = read_gpu_program(arguments, path, draft); !read) return read;
      continue;
    }
    const auto program =
        inspect_program(path, arguments.has("ranks") ? ProgramUse::ranks : ProgramUse::items);
    if (!program) return program.error();
    auto file = open_file(path, O_RDONLY);
    if (!file) return bad_input("{}", file.error().message);
    draft.spec.programs.push_back({.name = base_name(path), .arch = program->arch});
    draft.programs.push_back(std::move(*file));
  }
  return {};
}

/// The names in braces, which are the unknown columns of a table that has none of them.
Words names_in_braces(const msg::JobSpec& spec) {
  return CommandTemplate({.columns = {"{"}, .command = spec.command, .shell = spec.shell})
      .unknown_columns();
}

Result<ItemFileFacts> split(const Arguments& arguments, const msg::JobSpec& spec, ItemFile file,
                            ItemListWriter& items) {
  if (arguments.has("csv")) return read_csv(std::move(file), names_in_braces(spec), items);
  if (arguments.has("null")) return read_nul_separated(file, items);
  return read_lines(std::move(file), items);
}

Result<> read_list(const Arguments& arguments, JobDraft& draft) {
  auto file = load_item_file(arguments.text(arguments.has("csv") ? "csv" : "each-line"));
  if (!file) return file.error();
  const std::string name = file->name;
  auto list = scratch_file();
  if (!list) return list.error();
  ItemListWriter items(list->get());
  auto facts = split(arguments, draft.spec, std::move(*file), items);
  if (!facts) return facts.error();
  draft.warnings = std::move(facts->warnings);
  if (items.count() == 0) {
    draft.warnings.push_back(name + " has no items, so the job has nothing to do");
    return {};
  }
  draft.spec.columns = std::move(facts->columns);
  draft.spec.segments = {{1, 1, items.count()}};
  draft.item_list = std::move(*list);
  return items.finish();
}

Result<> read_open(const Arguments& arguments, msg::JobSpec& spec) {
  for (const std::string_view source : {"array", "each-line", "null", "csv", "endless"}) {
    if (!arguments.has(source)) continue;
    return bad_input("--open takes its items from `mesh add`; leave out --{} or --open", source);
  }
  for (const std::string_view name : {"image", "dry-run"}) {
    if (!arguments.has(name)) continue;
    return bad_input("--{0} needs all items known from the start; leave out --{0} or --open", name);
  }
  spec.open = true;
  spec.segments = {{1, 1, item_limit - 1}};
  return {};
}

Result<> read_items(const Arguments& arguments, JobDraft& draft) {
  if (arguments.has("open")) return read_open(arguments, draft.spec);
  if (auto one = arguments.at_most_one_of({"array", "each-line", "csv", "endless"}); !one) {
    return one;
  }
  if (arguments.has("null") && !arguments.has("each-line")) {
    return bad_input("-0 is for --each-line; add that or leave it out");
  }
  if (arguments.has("each-line") || arguments.has("csv")) return read_list(arguments, draft);
  msg::JobSpec& spec = draft.spec;
  spec.endless = arguments.has("endless");
  spec.segments = {spec.endless ? msg::Segment{0, 1, item_limit} : msg::Segment{1, 1, 1}};
  if (!arguments.has("array")) return {};
  auto array = parse_array(arguments.text("array"));
  if (!array) return in_option("array", array.error());
  spec.segments = std::move(array->segments);
  if (array->max_running == 0) return {};
  if (spec.max_running != 0 && spec.max_running != array->max_running) {
    return bad_input("%{} and -j {} disagree; keep one", array->max_running, spec.max_running);
  }
  spec.max_running = array->max_running;
  return {};
}

void warn_of_placeholders(JobDraft& draft) {
  if ((!draft.item_list && !draft.spec.open) || !draft.spec.programs.empty()) return;
  const CommandTemplate command(draft.spec);
  for (const std::string& name : command.unknown_columns()) {
    draft.warnings.push_back(
        fmt::format("{{{}}} is no column and is left as it is; the columns are {}", name,
                    shortened(joined(draft.spec.columns), 1000)));
  }
  if (auto warning = shell_warning(draft.spec)) draft.warnings.push_back(std::move(*warning));
}

}  // namespace

std::string base_name(const std::string& path) {
  return path.substr(path.rfind('/') + 1);
}

Words program_paths(const Arguments& arguments) {
  if (!arguments.has("program")) return {};
  const std::string list = arguments.text("program");
  Words paths;
  for (std::size_t start = 0; start <= list.size();) {
    const std::size_t end = std::min(list.find(',', start), list.size());
    paths.push_back(list.substr(start, end - start));
    start = end + 1;
  }
  return paths;
}

Result<> read_work(const Arguments& arguments, msg::JobSpec& spec) {
  if (auto one = arguments.at_most_one_of({"shell", "program"}); !one) return one;
  const bool is_program = arguments.has("program");
  spec.command = arguments.operands;
  spec.shell = arguments.text("shell");
  if (!spec.command.empty() && (is_program || arguments.has("shell"))) {
    return bad_input("--{} takes one word and no command, but '{}' follows; quote it or drop it",
                     is_program ? "program" : "shell", spec.command.front());
  }
  if (is_program) {
    const Words paths = program_paths(arguments);
    if (std::count(paths.begin(), paths.end(), "") == 0) return {};
    return bad_input("--program: a file name is empty");
  }
  if (arguments.has("op") || arguments.has("setup")) {
    return bad_input("--op and --setup are for a program; add --program or leave them out");
  }
  if (spec.shell.empty() && (spec.command.empty() || spec.command.front().empty())) {
    return bad_input("there is nothing to run; give a command, --shell SCRIPT or --program FILE");
  }
  return {};
}

Result<JobDraft> draft_job(const Arguments& arguments) {
  if (const auto fit = check_gang_options(arguments); !fit) return fit.error();
  JobDraft draft;
  if (const auto read = read_job_settings(arguments, draft.spec); !read) return read.error();
  if (const auto read = read_work(arguments, draft.spec); !read) return read.error();
  if (const auto read = read_programs(arguments, draft); !read) {
    return in_option("program", read.error());
  }
  if (const auto read = read_items(arguments, draft); !read) return read.error();
  if (const auto read = read_gang_options(arguments, draft.spec); !read) return read.error();
  if (draft.spec.checkpoint_every_ms != 0 && draft.spec.programs.empty()) {
    draft.warnings.emplace_back(
        "--checkpoint-every has no effect on a command, whose ranks save by `mesh checkpoint`");
  }
  warn_of_placeholders(draft);
  return draft;
}

}  // namespace mesh::cli
