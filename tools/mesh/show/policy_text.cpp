// Lays a policy out as tables of settings, which are then printed or compared.
#include "show/policy_text.hpp"

#include <algorithm>
#include <array>
#include <cstring>
#include <iterator>
#include <set>

#include "input/by_name.hpp"
#include "policy/amounts.hpp"
#include "policy/quotas.hpp"
#include "show/escapes.hpp"
#include "show/text.hpp"

namespace mesh::cli {
namespace {

using Words = std::vector<std::string>;

constexpr std::size_t line_columns = 100;

struct Setting {
  std::string key;
  std::string value;
  /// Then the file leaves it out, and `value` is only for people.
  bool is_default = false;
  /// Of a list or a table, as they are written.
  Words elements;
};

struct Section {
  /// Empty for the top of the file.
  std::string path;
  std::vector<Setting> settings;
  /// It is there in any policy, if only with its defaults.
  bool permanent = false;
};

constexpr std::string_view guests_path = "guests";

std::string in_quotes(std::string_view text) {
  std::string written = "\"";
  for (const char letter : text) {
    if (letter == '"' || letter == '\\' || letter == '\n') written += '\\';
    written += letter == '\n' ? 'n' : letter;
  }
  return with_unicode_escapes(written) + '"';
}

std::string as_key(const std::string& name) {
  const bool bare = check_policy_name("key", name) && name.find('.') == std::string::npos;
  return bare ? name : in_quotes(name);
}

std::string exact_size(std::uint64_t bytes) {
  constexpr std::string_view units = "BKMGTP";
  std::size_t unit = 0;
  for (; bytes != 0 && bytes % 1024 == 0 && unit + 1 < units.size(); ++unit) bytes /= 1024;
  return fmt::format("{}{}", bytes, units[unit]);
}

std::string amount_text(std::uint64_t millis) {
  return format_amount("", millis);
}

Setting text(std::string key, const std::string& value, bool is_default) {
  return {std::move(key), in_quotes(value), is_default};
}

/// One that has no value by default.
Setting optional_text(std::string key, const std::string& value, bool is_set) {
  return {std::move(key), is_set ? in_quotes(value) : "none", !is_set};
}

Setting list(std::string key, const Words& names, const char* if_empty = "all") {
  if (names.empty()) return {std::move(key), if_empty, true};
  Words elements;
  for (const std::string& name : std::set<std::string>{names.begin(), names.end()}) {
    elements.push_back(in_quotes(name));
  }
  return {std::move(key), "[" + joined(elements) + "]", false, elements};
}

Setting table(std::string key, const Words& elements) {
  if (elements.empty()) return {std::move(key), "none", true};
  return {std::move(key), "{ " + joined(elements) + " }", false, elements};
}

Setting amounts(std::string key, const std::vector<msg::Amount>& all) {
  Words elements;
  for (const msg::Amount& one : all) {
    elements.push_back(as_key(one.name) + " = " + amount_text(one.millis));
  }
  return table(std::move(key), elements);
}

Section section_of(const msg::QueueRules& queue) {
  Words weights;
  for (const auto& [pattern, weight] : by_name(queue.weights)) {
    weights.push_back(fmt::format("{} = {}", as_key(pattern), weight));
  }
  const bool fair = queue.order == msg::QueueOrder::fair_share;
  const bool by_project = fair && queue.share_by == msg::ShareBy::project;
  const auto grace_ms = static_cast<std::uint64_t>(queue.warning_grace_ms);
  return {"queues." + as_key(queue.name),
          {optional_text("description", queue.description, !queue.description.empty()),
           {"priority", std::to_string(queue.priority), queue.priority == 0},
           list("users", queue.users),
           list("hosts", queue.hosts),
           {"closed", queue.closed ? "true" : "false", !queue.closed},
           optional_text("max_run_time", exact_duration(queue.max_run_ms), queue.max_run_ms != 0),
           text("order", order_name(queue.order), !fair),
           text("share_by", by_project ? "project" : "user", !by_project),
           table("weights", fair ? weights : Words{}),
           list("preempts", queue.preempts, "none"),
           optional_text("warning_signal", signal_name(queue.warning_signal),
                         queue.warning_signal != 0),
           optional_text("warning_grace", exact_duration(grace_ms), queue.warning_grace_ms >= 0),
           {"defaults.cpus", queue.default_cpus == 0 ? "none" : std::to_string(queue.default_cpus),
            queue.default_cpus == 0},
           optional_text("defaults.mem", exact_size(queue.default_mem_bytes),
                         queue.default_mem_bytes != 0),
           optional_text("defaults.item_timeout", exact_duration(queue.default_item_timeout_ms),
                         queue.default_item_timeout_ms != 0),
           optional_text("defaults.project", queue.default_project, !queue.default_project.empty()),
           optional_text("defaults.placement", wire::EnumNameSpread(queue.default_spread),
                         queue.default_spread != msg::Spread::unsaid),
           amounts("defaults.resources", queue.default_resources)}};
}

Section section_of(const std::vector<msg::Supply>& supplies) {
  Section section{.path = "resources", .permanent = true};
  std::set<std::string> seen;
  for (const msg::Supply& supply : supplies) {
    if (!seen.insert(supply.name).second) continue;
    Words hosts;
    for (const auto& [pattern, millis] : by_name(supplies, supply.name)) {
      hosts.push_back(as_key(pattern) + " = " + amount_text(static_cast<std::uint64_t>(millis)));
    }
    section.settings.push_back(hosts.empty()
                                   ? Setting{as_key(supply.name), amount_text(supply.millis)}
                                   : table(as_key(supply.name), hosts));
  }
  return section;
}

Section section_of(const std::vector<msg::Limit>& limits, const msg::Limit& first) {
  Section section{
      "limits." + as_key(first.name),
      {list("users", first.users), list("projects", first.projects), list("queues", first.queues),
       list("hosts", first.hosts), list("each", each_of(first), "in total")}};
  std::vector<msg::Amount> named;
  for (const msg::Limit& limit : limits) {
    if (limit.name != first.name) continue;
    if (limit.resource == "mem") {
      section.settings.push_back(text("mem", exact_size(limit.most), false));
    } else if (is_built_in_resource(limit.resource)) {
      section.settings.push_back({limit.resource, amount_text(limit.most)});
    } else {
      set_amount(named, {.name = limit.resource, .millis = limit.most});
    }
  }
  section.settings.push_back(amounts("resources", named));
  return section;
}

Section section_of(const msg::PluginRules& plugin) {
  return {
      "plugins." + as_key(plugin.name),
      {text("sha256", plugin.hash, false),
       optional_text("setup", plugin.setup, !plugin.setup.empty()), list("queues", plugin.queues),
       text("deadline", exact_duration(plugin.deadline_ms),
            plugin.deadline_ms == msg::PluginRules{}.deadline_ms)}};
}

std::vector<Section> sections_of(const msg::Policy& policy) {
  const msg::Policy usual;
  std::vector<Section> all{
      {"",
       {list("administrators", policy.administrators, "none"),
        optional_text("default_queue", policy.default_queue, !policy.queues.empty())},
       true},
      {"fair_share",
       {text("half_life", exact_duration(policy.half_life_ms),
             policy.half_life_ms == usual.half_life_ms),
        {"gpu_cost", fmt::format("{}", policy.gpu_cost), policy.gpu_cost == usual.gpu_cost}},
       true}};
  for (const msg::Guests& guests : policy.guests) {
    all.push_back({std::string{guests_path},
                   {list("users", guests.users.empty() ? Words{"*"} : guests.users),
                    list("hosts", guests.hosts)}});
  }
  for (const msg::QueueRules& queue : policy.queues) all.push_back(section_of(queue));
  for (const msg::ProjectRules& project : policy.projects) {
    all.push_back({"projects." + as_key(project.name),
                   {optional_text("description", project.description, !project.description.empty()),
                    list("users", project.users)}});
  }
  all.push_back(section_of(policy.supplies));
  std::set<std::string> seen;
  for (const msg::Limit& limit : policy.limits) {
    if (seen.insert(limit.name).second) all.push_back(section_of(policy.limits, limit));
  }
  for (const msg::PluginRules& plugin : policy.plugins) all.push_back(section_of(plugin));
  return all;
}

Words lines_of(const Section& section) {
  Words lines;
  for (const Setting& one : section.settings) {
    if (!one.is_default) lines.push_back(one.key + " = " + one.value);
  }
  return lines;
}

std::string heading_of(const Section& section) {
  return section.path == guests_path ? "[[guests]]" : "[" + section.path + "]";
}

/// Guests have no names, so only what they say tells them apart.
const Section* counterpart(const Section& section, const std::vector<Section>& others) {
  const auto found = std::find_if(others.begin(), others.end(), [&](const Section& other) {
    return other.path == section.path &&
           (other.path != guests_path || lines_of(other) == lines_of(section));
  });
  return found == others.end() ? nullptr : &*found;
}

Words without(const Words& all, const Words& others) {
  const std::set<std::string> known{others.begin(), others.end()};
  Words rest;
  std::copy_if(all.begin(), all.end(), std::back_inserter(rest),
               [&](const std::string& one) { return !known.contains(one); });
  return rest;
}

/// Of a long list, only what comes and goes.
std::string change_of(const Setting& before, const Setting& after) {
  const Words added = without(after.elements, before.elements);
  const Words removed = without(before.elements, after.elements);
  if (before.value.size() + after.value.size() < line_columns / 2 || before.elements.empty() ||
      after.elements.empty() || (added.empty() && removed.empty())) {
    return before.value + " -> " + after.value;
  }
  Words parts;
  if (!removed.empty()) parts.push_back("loses " + joined(removed));
  if (!added.empty()) parts.push_back("gains " + joined(added));
  return joined(parts, "; ");
}

void compare(const Section& before, const Section& after, Words& changes) {
  const auto find = [](const Section& section, const std::string& key) {
    const auto found = std::find_if(section.settings.begin(), section.settings.end(),
                                    [&](const Setting& one) { return one.key == key; });
    return found == section.settings.end() ? nullptr : &*found;
  };
  const std::string path = after.path.empty() ? "" : after.path + ".";
  for (const Setting& old : before.settings) {
    if (find(after, old.key) != nullptr) continue;
    changes.push_back(fmt::format("- {}{} = {}", path, old.key, old.value));
  }
  for (const Setting& one : after.settings) {
    const Setting* old = find(before, one.key);
    if (old == nullptr) {
      changes.push_back(fmt::format("+ {}{} = {}", path, one.key, one.value));
    } else if (old->value != one.value) {
      changes.push_back(fmt::format("~ {}{}: {}", path, one.key, change_of(*old, one)));
    }
  }
}

void add_whole(char sign, const Section& section, Words& changes) {
  changes.push_back(fmt::format("{} {}", sign, heading_of(section)));
  for (const auto& line : lines_of(section)) changes.push_back(fmt::format("{}   {}", sign, line));
}

}  // namespace

std::string policy_toml(const msg::Policy& policy) {
  Words paragraphs;
  for (const Section& section : sections_of(policy)) {
    Words lines = lines_of(section);
    if (section.permanent && lines.empty()) continue;
    if (!section.path.empty()) lines.insert(lines.begin(), heading_of(section));
    paragraphs.push_back(joined(lines, "\n") + "\n");
  }
  return joined(paragraphs, "\n");
}

Words policy_changes(const msg::Policy& before, const msg::Policy& after) {
  const std::vector<Section> old = sections_of(before);
  const std::vector<Section> next = sections_of(after);
  Words changes;
  for (const Section& section : next) {
    if (const Section* earlier = counterpart(section, old)) {
      compare(*earlier, section, changes);
    } else {
      add_whole('+', section, changes);
    }
  }
  for (const Section& section : old) {
    if (counterpart(section, next) == nullptr) add_whole('-', section, changes);
  }
  return changes;
}

std::string exact_duration(std::uint64_t ms) {
  constexpr std::array<std::pair<std::uint64_t, std::string_view>, 5> units{
      {{86'400'000, "d"}, {3'600'000, "h"}, {60'000, "m"}, {1000, "s"}, {1, "ms"}}};
  std::string written;
  for (const auto& [length, unit] : units) {
    if (ms >= length) written += fmt::format("{}{}", ms / length, unit);
    ms %= length;
  }
  return written.empty() ? "0s" : written;
}

std::string signal_name(int signal) {
  const char* name = ::sigabbrev_np(signal);
  return name == nullptr ? std::to_string(signal) : name;
}

std::string order_name(msg::QueueOrder order) {
  return order == msg::QueueOrder::fair_share ? "fair-share" : "first-come";
}

Words each_of(const msg::Limit& limit) {
  Words words;
  if (limit.each_user) words.emplace_back("user");
  if (limit.each_project) words.emplace_back("project");
  if (limit.each_queue) words.emplace_back("queue");
  if (limit.each_host) words.emplace_back("host");
  return words;
}

}  // namespace mesh::cli
