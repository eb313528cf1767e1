// Reads the files of `--env @FILE`: a setting on each line, or before each NUL if there is any.
#include "input/env_files.hpp"

#include "base/files.hpp"
#include "base/scanning.hpp"

namespace mesh::cli {
namespace {

constexpr std::size_t max_env_file_bytes = std::size_t{1} << 20U;

Result<> add_env_settings(const std::string& path, Words& settings) {
  const auto content = read_file(path, max_env_file_bytes);
  if (!content) return bad_input("--env: {}", content.error().message);
  std::string_view rest = *content;
  const char end = rest.find('\0') == std::string_view::npos ? '\n' : '\0';
  if (rest.starts_with(utf8_mark)) rest.remove_prefix(utf8_mark.size());
  for (int line = 1; !rest.empty(); ++line) {
    std::string_view setting = take_until(rest, end);
    if (end == '\n' && setting.ends_with('\r')) setting.remove_suffix(1);
    if (setting.empty() || (end == '\n' && setting.starts_with('#'))) continue;
    if (setting.starts_with('=') || setting.find('=') == std::string_view::npos) {
      return bad_input("{}:{}: this is not a setting; write it like NAME=VALUE", path, line);
    }
    settings.emplace_back(setting);
  }
  return {};
}

}  // namespace

Result<> read_env_files(Arguments& arguments) {
  if (!arguments.has("env")) return {};
  Words settings;
  for (const std::string& word : arguments.all("env")) {
    if (!word.starts_with('@')) {
      settings.push_back(word);
    } else if (auto added = add_env_settings(word.substr(1), settings); !added) {
      return added;
    }
  }
  arguments.options["env"] = std::move(settings);
  return {};
}

}  // namespace mesh::cli
