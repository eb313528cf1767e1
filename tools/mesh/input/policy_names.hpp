// The lists of names in a policy file, and the groups that they use.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>

#include "input/by_name.hpp"
#include "input/policy_keys.hpp"

namespace mesh::cli {

enum class NameSort : std::uint8_t { user, queue, project, host };

/// Such as "user".
std::string word_for(NameSort sort);

class PolicyNames {
 public:
  using Set = std::set<std::string>;

  /// Mistakes, and the hosts that are named, are noted in `result`.
  explicit PolicyNames(PolicyFile& result) : result_(result) {}

  /// The queues or the projects that there are. Any user or host may be named.
  void declare(NameSort sort, Words names) { declared_[sort] = std::move(names); }
  /// Takes all the groups of one sort, and checks each, whether or not it is used.
  void define(NameSort sort, const toml::table& groups);

  /// A list in which empty means none. Lists come sorted, and with each name once.
  Words any(PolicyKeys& keys, const std::string& key, NameSort sort);
  /// The list under the key `users`, `hosts` and so on. It is empty, which the record takes for
  /// all, only if the key is missing.
  Words some(PolicyKeys& keys, NameSort sort);
  /// One queue or project.
  void one(PolicyKeys& keys, const std::string& key, NameSort sort, std::string& target);

  using ReadNumber = Result<double> (*)(const toml::node&);
  /// A name that is itself a key goes before the groups and patterns, which go in the file's order.
  ByName numbered(const toml::table& table, NameSort sort, ReadNumber read_number);

 private:
  struct Group {
    const toml::node* list = nullptr;
    bool read = false;
    std::optional<Set> names;
  };

  /// What one name, pattern or `@group` stands for. Nothing after a mistake.
  std::optional<Set> expand(NameSort sort, const AtLine& name);
  /// The same for a list of them. One may stand alone, with no brackets.
  std::optional<Set> expand(NameSort sort, const toml::node& list);
  std::optional<Set> expand_group(NameSort sort, const AtLine& name);
  Result<> check_plain(NameSort sort, const std::string& name) const;
  std::nullopt_t mistake(std::size_t line, std::string text);

  PolicyFile& result_;
  std::map<NameSort, Words> declared_;
  std::map<NameSort, std::map<std::string, Group>> groups_;
  /// The groups that are being read, outermost first.
  Words open_;
  /// How many names groups have stood for so far.
  std::size_t written_out_ = 0;
};

}  // namespace mesh::cli
