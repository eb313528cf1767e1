// Finds a service's two placeholders, and fills them in.
#include "exec/service_command.hpp"

#include <array>
#include <optional>

#include "exec/shell_script.hpp"

namespace mesh {

Result<std::vector<std::string>> service_arguments(const msg::JobSpec& spec,
                                                   const std::string& folder, std::uint16_t port) {
  constexpr std::array<std::string_view, 2> spellings{"{state}", "{port}"};
  const std::array<std::string, 2> values{folder, std::to_string(port)};
  bool names_port = false;
  const auto find = [&](std::string_view text) -> std::optional<ScriptValue> {
    for (std::size_t index = 0; index < spellings.size(); ++index) {
      if (!text.starts_with(spellings[index])) continue;
      names_port = names_port || spellings[index] == "{port}";
      return ScriptValue{.length = spellings[index].size(), .argument = index + 1};
    }
    return std::nullopt;
  };

  std::vector<std::string> arguments;
  for (const std::string_view word : spec.command) {
    std::string& filled = arguments.emplace_back();
    for (std::size_t at = 0; at < word.size();) {
      const auto value = at > 0 && word[at - 1] == '$' ? std::nullopt : find(word.substr(at));
      filled += value ? std::string_view{values[value->argument - 1]} : word.substr(at, 1);
      at += value ? value->length : 1;
    }
  }
  if (arguments.empty()) {
    std::size_t used = 0;
    const std::string script = rewrite_script(spec.shell, [&](std::string_view text) {
      const auto value = find(text);
      if (value) used = std::max(used, value->argument);
      return value;
    });
    arguments = {"/bin/sh", "-c", script, "sh"};
    arguments.insert(arguments.end(), values.data(), values.data() + used);
  }
  if (names_port && port == 0) return bad_input("the command names {{port}}; give it with --port");
  return arguments;
}

}  // namespace mesh
