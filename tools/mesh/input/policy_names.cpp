// Writes groups out, each once, and refuses unknown names and cycles.
#include "input/policy_names.hpp"

#include <algorithm>
#include <array>

#include "policy/amounts.hpp"
#include "policy/flaws.hpp"
#include "policy/select_values.hpp"
#include "show/text.hpp"

namespace mesh::cli {
namespace {

constexpr std::size_t max_nesting = 32;
/// Far more than fit in a policy, and few enough to be written out in under a second.
constexpr std::size_t max_written_out = 1'000'000;

}  // namespace

std::string word_for(NameSort sort) {
  constexpr std::array words{"user", "queue", "project", "host"};
  return words.at(static_cast<std::size_t>(sort));
}

std::nullopt_t PolicyNames::mistake(std::size_t line, std::string text) {
  result_.mistakes.push_back({line, std::move(text)});
  return std::nullopt;
}

void PolicyNames::define(NameSort sort, const toml::table& groups) {
  const std::vector<Entry> entries = entries_of(groups);
  for (const Entry& entry : entries) groups_[sort]["@" + entry.key].list = entry.value;
  for (const Entry& entry : entries) {
    const std::size_t line = line_of(*entry.value);
    const auto sound = check_policy_name("group", entry.key);
    if (!sound) mistake(line, sound.error().message);
    expand_group(sort, {line, "@" + entry.key});
  }
}

std::optional<PolicyNames::Set> PolicyNames::expand_group(NameSort sort, const AtLine& name) {
  auto& groups = groups_[sort];
  const auto found = groups.find(name.text);
  if (found == groups.end()) {
    Words known;
    for (const auto& [other, group] : groups) known.push_back(other);
    const std::string what = fmt::format("group of {}s", word_for(sort));
    return mistake(name.line, known.empty()
                                  ? fmt::format("there is no {} '{}'; add it under [groups.{}s]",
                                                what, shortened(name.text, 80), word_for(sort))
                                  : unknown(what, name.text, known).message);
  }
  if (const auto first = std::find(open_.begin(), open_.end(), name.text); first != open_.end()) {
    return mistake(name.line, fmt::format("a group cannot hold itself: {} holds {}; break the ring",
                                          joined({first, open_.end()}, " holds "), name.text));
  }
  Group& group = found->second;
  if (!group.read) {
    if (open_.size() == max_nesting) {
      return mistake(name.line, fmt::format("groups nest at most {} deep", max_nesting));
    }
    open_.push_back(name.text);
    group.names = expand(sort, *group.list);
    group.read = true;
    open_.pop_back();
  }
  if (!group.names || written_out_ > max_written_out) return std::nullopt;
  written_out_ += group.names->size();
  if (written_out_ <= max_written_out) return group.names;
  return mistake(name.line, fmt::format("the groups stand for over {} names in all; use patterns "
                                        "such as 'gpu-*'",
                                        max_written_out));
}

Result<> PolicyNames::check_plain(NameSort sort, const std::string& name) const {
  if (auto sound = check_pattern(name); !sound) return sound;
  const auto declared = declared_.find(sort);
  if (declared == declared_.end()) return {};
  const Words& known = declared->second;
  const auto matches = [&](const auto& other) { return selection::matches_pattern(other, name); };
  if (std::any_of(known.begin(), known.end(), matches)) return {};
  if (known.empty() || is_pattern(name)) {
    return bad_input("there is no {0} '{1}'; add one as [{0}s.NAME]", word_for(sort), name);
  }
  return unknown(word_for(sort), name, known);
}

std::optional<PolicyNames::Set> PolicyNames::expand(NameSort sort, const AtLine& name) {
  if (name.text.starts_with('@')) return expand_group(sort, name);
  if (const auto sound = check_plain(sort, name.text); !sound) {
    return mistake(name.line, sound.error().message);
  }
  // With the @ forgotten, a limit would silently hold for nobody.
  const bool is_own_name = !open_.empty() && open_.back() == "@" + name.text;
  if (!declared_.contains(sort) && groups_[sort].contains("@" + name.text) && !is_own_name) {
    return mistake(name.line, fmt::format("{0} is a group; write \"@{0}\", or rename the group if "
                                          "a {1} has that name",
                                          name.text, word_for(sort)));
  }
  if (sort == NameSort::host) result_.hosts.push_back(name);
  return Set{name.text};
}

std::optional<PolicyNames::Set> PolicyNames::expand(NameSort sort, const toml::node& list) {
  std::vector<const toml::node*> elements;
  if (const toml::array* array = list.as_array()) {
    for (const toml::node& element : *array) elements.push_back(&element);
  } else {
    elements.push_back(&list);
  }
  Set all;
  Set written;
  bool sound = true;
  for (const toml::node* element : elements) {
    const AtLine name{line_of(*element), element->value_or(std::string{})};
    std::optional<Set> names;
    if (!element->is_string()) {
      mistake(name.line, fmt::format(R"({}s are a list of names in quotes, like ["a", "@b"])",
                                     word_for(sort)));
    } else if (!written.insert(name.text).second) {
      mistake(name.line, fmt::format("'{}' is listed twice; keep one", shortened(name.text, 80)));
    } else {
      names = expand(sort, name);
    }
    if (names) all.merge(*names);
    sound = sound && names;
  }
  return sound ? std::optional{std::move(all)} : std::nullopt;
}

Words PolicyNames::any(PolicyKeys& keys, const std::string& key, NameSort sort) {
  const toml::node* list = keys.take(key);
  const auto found = list == nullptr ? std::nullopt : expand(sort, *list);
  return found ? Words{found->begin(), found->end()} : Words{};
}

Words PolicyNames::some(PolicyKeys& keys, NameSort sort) {
  const std::string key = word_for(sort) + "s";
  const toml::node* list = keys.take(key);
  const auto found = list == nullptr ? std::nullopt : expand(sort, *list);
  if (found && found->empty()) {
    keys.mistake(key, fmt::format("the list comes to no {} at all; name one, or write \"*\" for "
                                  "all",
                                  word_for(sort)));
  }
  return found ? Words{found->begin(), found->end()} : Words{};
}

void PolicyNames::one(PolicyKeys& keys, const std::string& key, NameSort sort,
                      std::string& target) {
  keys.text(key, target);
  if (target.starts_with('@') || is_pattern(target)) {
    keys.mistake(key, fmt::format("name one {}, not a group or a pattern", word_for(sort)));
  } else if (!target.empty()) {
    expand(sort, AtLine{keys.line(key), target});
  }
}

ByName PolicyNames::numbered(const toml::table& table, NameSort sort, ReadNumber read_number) {
  std::vector<Entry> entries = entries_of(table);
  std::stable_partition(entries.begin(), entries.end(), [](const Entry& entry) {
    return !entry.key.starts_with('@') && !is_pattern(entry.key);
  });
  ByName all;
  for (const Entry& entry : entries) {
    const auto found = expand(sort, AtLine{line_of(*entry.value), entry.key});
    const auto number = read_number(*entry.value);
    if (entry.value->is_table()) {
      mistake(line_of(*entry.value), R"(a name with a dot needs quotes, like "a.b" = 1)");
    } else if (!number) {
      mistake(line_of(*entry.value), shortened(entry.key, 80) + ": " + number.error().message);
    } else if (found) {
      for (const std::string& name : *found) all.push_back({name, *number});
    }
  }
  if (all.size() <= policy_bounds.list_names) return all;
  mistake(line_of(table),
          fmt::format("the table comes to {} names, and the limit is {}; use patterns", all.size(),
                      policy_bounds.list_names));
  return {};
}

}  // namespace mesh::cli
