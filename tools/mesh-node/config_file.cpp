// Reads options from a TOML file.
#include <toml++/toml.h>

#include <algorithm>

#include "base/files.hpp"
#include "options.hpp"

namespace mesh {
namespace {

constexpr std::size_t max_config_bytes = std::size_t{1} << 20U;

Result<> set_plain(NodeOptions& options, std::string_view key, const toml::node& value,
                   const std::string& prefix = {}) {
  if (const auto* text = value.as_string()) return set_option(options, key, prefix + text->get());
  if (const auto* number = value.as_integer()) {
    return set_option(options, key, prefix + std::to_string(number->get()));
  }
  if (const auto* real = value.as_floating_point(); real != nullptr && key == "resource") {
    return set_option(options, key, fmt::format("{}{}", prefix, real->get()));
  }
  return bad_input("the value must be a text in quotes, or a whole number");
}

Result<> set_gpus(NodeOptions& options, const toml::array& cards) {
  std::string list;
  for (const toml::node& card : cards) {
    if (auto set = set_plain(options, "gpus", card, list); !set) return set;
    list = *options.gpus + ",";
  }
  return cards.empty() ? set_option(options, "gpus", "none") : Result<>{};
}

/// Labels and resources are one text, a list of them, or a table.
Result<> set_value(NodeOptions& options, std::string_view key, const toml::node& value) {
  if (key == "trace" || key == "no-root-work") {
    if (!value.is_boolean()) return bad_input("the value must be true or false, without quotes");
    if (key == "trace") options.trace = value.value_or(false);
    if (key != "trace") options.no_root_work = value.value_or(false);
    return {};
  }
  if (key == "gpus" && value.is_array()) return set_gpus(options, *value.as_array());
  const bool repeats = key == "label" || key == "resource";
  if (!repeats || value.is_value()) return set_plain(options, key, value);
  (key == "label" ? options.labels : options.resources).emplace();
  if (const auto* list = value.as_array()) {
    for (const toml::node& one : *list) {
      if (auto set = set_plain(options, key, one); !set) return set;
    }
  } else if (const auto* table = value.as_table()) {
    for (const auto& [name, one] : *table) {
      if (auto set = set_plain(options, key, one, std::string{name.str()} + "="); !set) return set;
    }
  }
  return {};
}

}  // namespace

Result<NodeOptions> read_config_file(const std::string& path) {
  const auto text = read_file(path, max_config_bytes);
  if (!text) return bad_input("{}", text.error().message);
  toml::table table;
  try {
    table = toml::parse(std::string_view{*text});
  } catch (const toml::parse_error& error) {
    return bad_input("{}:{}: {}", path, error.source().begin.line, error.description());
  }
  NodeOptions options;
  for (const auto& [key, value] : table) {
    std::string flag{key.str()};
    std::replace(flag.begin(), flag.end(), '_', '-');
    if (const auto set = set_value(options, flag, value); !set) {
      return bad_input("{}:{}: {}: {}", path, key.source().begin.line, key.str(),
                       set.error().message);
    }
  }
  // The file means the same wherever the member is started from.
  for (std::optional<std::string>* named : {&options.dir, &options.http_cert, &options.http_key}) {
    const std::string file = named->value_or("");
    if (!file.empty() && !file.starts_with('/'))
      *named = path.substr(0, path.rfind('/') + 1) + file;
  }
  return options;
}

}  // namespace mesh
