// Packs and unpacks a copied script, and reads its `#!` line.
#include "exec/script_copy.hpp"

#include <algorithm>
#include <charconv>

namespace mesh {
namespace {

std::string_view without_blanks_around(std::string_view text) {
  text.remove_prefix(std::min(text.size(), text.find_first_not_of(" \t")));
  return text.substr(0, text.find_last_not_of(" \t") + 1);
}

}  // namespace

std::string pack_script(const ScriptCopy& script) {
  std::string packed;
  const auto add = [&](std::string_view name, std::string_view value) {
    if (!value.empty()) packed.append(name).append("=").append(value).push_back('\0');
  };
  add("text", script.text);
  add("slurm", script.for_slurm ? "1" : "");
  add("array", script.is_array ? "1" : "");
  add("tasks", script.tasks != 0 ? std::to_string(script.tasks) : "");
  add("folder", script.submit_folder);
  add("output", script.output);
  add("error", script.error);
  add("append", script.appends ? "1" : "");
  return packed;
}

ScriptCopy unpack_script(std::string_view packed) {
  ScriptCopy script;
  while (!packed.empty()) {
    const std::string_view field = packed.substr(0, packed.find('\0'));
    packed.remove_prefix(std::min(packed.size(), field.size() + 1));
    const std::string_view name = field.substr(0, field.find('='));
    const std::string_view value = field.substr(std::min(field.size(), name.size() + 1));
    if (name == "text") script.text = value;
    if (name == "slurm") script.for_slurm = true;
    if (name == "array") script.is_array = true;
    if (name == "tasks") std::from_chars(value.begin(), value.end(), script.tasks);
    if (name == "folder") script.submit_folder = value;
    if (name == "output") script.output = value;
    if (name == "error") script.error = value;
    if (name == "append") script.appends = true;
  }
  return script;
}

std::vector<std::string> interpreter_of(std::string_view text) {
  const std::string_view line =
      text.starts_with("#!") ? without_blanks_around(text.substr(2, text.find('\n') - 2)) : "";
  if (line.empty()) return {"/bin/sh"};
  const std::string_view path = line.substr(0, line.find_first_of(" \t"));
  // All that follows is one argument.
  const std::string_view argument = without_blanks_around(line.substr(path.size()));
  if (argument.empty()) return {std::string{path}};
  return {std::string{path}, std::string{argument}};
}

}  // namespace mesh
