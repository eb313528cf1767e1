// Sorts and checks the paths of --send, and points the command at the places where they arrive.
#include "input/file_options.hpp"

#include <algorithm>

#include "exec/job_files.hpp"
#include "exec/open_mpi.hpp"
#include "exec/runnable.hpp"
#include "show/text.hpp"

namespace mesh::cli {
namespace {

constexpr std::string_view anchor_end = "/./";

std::string pattern_in(const std::string& anchored) {
  const std::size_t end = anchored.find(anchor_end);
  return end == std::string::npos ? anchored : anchored.substr(end + anchor_end.size());
}

std::string fixed_part(const std::string& pattern) {
  const std::size_t brace = pattern.find('{');
  if (brace == std::string::npos) return pattern;
  return pattern.substr(0, pattern.rfind('/', brace) + 1);
}

/// Split at the slashes that are not inside braces.
Words steps_of(const std::string& pattern) {
  Words steps{""};
  bool in_braces = false;
  for (const char letter : pattern) {
    in_braces = letter == '{' || (in_braces && letter != '}');
    if (letter == '/' && !in_braces) {
      steps.emplace_back();
    } else {
      steps.back() += letter;
    }
  }
  return steps;
}

bool is_within(const std::string& path, const std::string& folder) {
  return path == folder || path.starts_with(folder.ends_with('/') ? folder : folder + "/");
}

/// As place_in_folder, but the slashes of `{//}` separate nothing.
std::string place_of_pattern(std::string pattern) {
  for (std::size_t at = 0; (at = pattern.find("{//}")) != std::string::npos;)
    pattern.replace(at + 1, 2, 2, '\0');
  std::string place = place_in_folder(pattern);
  std::replace(place.begin(), place.end(), '\0', '/');
  return place;
}

/// An absolute path, or one with `..`, means another place in the item's folder than it does here.
void follow_into_folder(const std::string& path, JobDraft& draft) {
  const std::string place = "./" + place_of_pattern(path);
  bool followed = false;
  for (std::string& word : draft.spec.command) {
    if (!is_within(word, path)) continue;
    word.replace(0, path.size(), path.ends_with('/') ? place + "/" : place);
    followed = true;
  }
  if (followed) return;
  draft.warnings.push_back(fmt::format(
      "--send {} arrives as {} in each item's folder; use that name there", path, place));
}

/// Members have no say in whether a file that is sent can run.
Result<> check_command_is_sent(const msg::JobSpec& spec, const FolderSources& sent) {
  if (!runs_from_scratch_folder(spec)) return {};
  const std::string& word = spec.command.front();
  const std::string place = place_in_folder(word);
  const auto source = std::find_if(sent.rbegin(), sent.rend(), [&](const auto& one) {
    return one.first.empty() || is_within(place, one.first);
  });
  if (leaves_folder(word) || source == sent.rend()) {
    return bad_input("items run in a scratch folder, where there is no {0}; add --send {0}", word);
  }
  const std::string rest = place.substr(source->first.size());
  const std::string path = source->second + (source->first.empty() ? "/" : "") + rest;
  if (auto sound = check_command_file(path); !sound) return sound;
  return check_not_open_mpi(path, spec);
}

Result<> check_for_program(const Arguments& arguments, const msg::JobSpec& spec) {
  if (!spec.send_each.empty()) {
    return bad_input(
        "--send {} has a placeholder, but a program's items share one folder; send the folder "
        "that holds their files",
        spec.send_each.front());
  }
  if (arguments.has("fetch")) {
    return bad_input("--fetch is for commands; a program returns payloads, which --out takes");
  }
  return {};
}

Result<> check_for_command(const Arguments& arguments, const msg::JobSpec& spec) {
  for (const std::string& glob : spec.fetch) {
    if (!leaves_folder(glob)) continue;
    return bad_input("--fetch {} is outside the item's folder; give a relative path without ..",
                     glob);
  }
  if (arguments.has("out") && spec.fetch.empty()) {
    return bad_input("--out is where fetched files go; add --fetch GLOB or leave it out");
  }
  return {};
}

void warn_of_unknown_columns(const Arguments& arguments, JobDraft& draft) {
  for (const std::string_view option : {"send", "fetch", "out"}) {
    const CommandTemplate patterns = with_placeholders(draft.spec, arguments.all(option));
    for (const std::string& name : patterns.unknown_columns()) {
      draft.warnings.push_back(
          fmt::format("--{}: {{{}}} is no column and is left as it is; the columns are {}", option,
                      name, shortened(joined(draft.spec.columns), 1000)));
    }
  }
}

}  // namespace

std::vector<Option> file_options() {
  return {
      {"send", "PATH", "Ship a file or folder; with a placeholder, each item's own", '\0', true},
      {"fetch", "GLOB", "Return the files that match in each item's folder", '\0', true},
      {"out", "DIR", "Where returned files or a program's payloads go (default: this folder)"}};
}

Result<> read_file_options(const Arguments& arguments, JobDraft& draft) {
  msg::JobSpec& spec = draft.spec;
  for (const std::string_view name : {"send", "fetch", "out"}) {
    const Words values = arguments.all(name);
    if (std::count(values.begin(), values.end(), "") > 0) {
      return bad_input("--{} is empty; give it a value or leave it out", name);
    }
  }
  // An empty table has no columns to tell placeholders by, and no item needs anything.
  const Words paths = spec.segments.empty() ? Words{} : arguments.all("send");
  for (const std::string& path : paths) {
    (with_placeholders(spec, {path}).varies(0) ? spec.send_each : spec.send).push_back(path);
    if (leaves_folder(path)) follow_into_folder(path, draft);
  }
  if (spec.open && !spec.send_each.empty()) {
    return bad_input(
        "--send {} has a placeholder, but an --open job sends its files once, for all items; send "
        "the folder that holds them",
        spec.send_each.front());
  }
  spec.fetch = arguments.all("fetch");
  warn_of_unknown_columns(arguments, draft);
  const auto check = spec.programs.empty() ? check_for_command : check_for_program;
  if (auto checked = check(arguments, spec); !checked) return checked;
  if (arguments.has("out")) {
    auto out = anchored_out(arguments.text("out"));
    if (!out) return out.error();
    spec.out = std::move(*out);
  }
  const auto sent = sent_sources(spec);
  if (!sent) return in_option("send", sent.error());
  return spec.segments.empty() ? Result<>{} : check_command_is_sent(spec, *sent);
}

Result<std::string> anchored_out(const std::string& pattern) {
  if (pattern.starts_with('/')) return std::string{anchor_end} + pattern.substr(1);
  auto here = absolute_path(".");
  if (!here) return here;
  for (std::size_t at = 0; (at = here->find(anchor_end)) != std::string::npos;) here->erase(at, 2);
  if (here->ends_with("/.")) here->pop_back();
  if (here->ends_with('/')) here->pop_back();
  return *here + std::string{anchor_end} + pattern;
}

OutPattern::OutPattern(const msg::JobSpec& spec, const std::string& anchored)
    : anchor_(anchored.substr(0, anchored.size() - pattern_in(anchored).size())),
      fixed_(fixed_part(pattern_in(anchored))),
      begins_with_value_(pattern_in(anchored).starts_with('{')),
      rest_(with_placeholders(spec, steps_of(pattern_in(anchored).substr(fixed_.size())))),
      varies_(with_placeholders(spec, {pattern_in(anchored)}).varies(0)) {
  if (!anchor_.empty()) anchor_.resize(anchor_.size() - 2);
}

std::string OutPattern::folder_for(const Item& item) const {
  const Words steps = rest_.argv(item);
  std::string folder = anchor_ + fixed_;
  for (const std::string& step : steps) {
    if (begins_with_value_ && &step == &steps.front()) {
      if (step.starts_with('/')) folder.clear();
      folder.append(step).append("/");
    } else if (const std::string place = place_in_folder(step); !place.empty()) {
      folder += place + "/";
    }
  }
  while (folder.size() > 1 && (folder.ends_with('/') || folder.ends_with("/."))) folder.pop_back();
  return folder;
}

}  // namespace mesh::cli
