// One table of a policy file, whose keys are taken one by one as values of their types.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "input/policy_file.hpp"
#include "input/toml_values.hpp"

namespace mesh::cli {

/// A number, with or without a fraction.
Result<double> number_in(const toml::node& value);
/// In thousandths.
Result<std::uint64_t> amount_in(const toml::node& value);

/// Each reader leaves its target alone if the key is missing or is a mistake, which it notes.
class PolicyKeys {
 public:
  /// `-` in a key stands for `_`.
  PolicyKeys(const toml::table& table, std::vector<AtLine>& mistakes);

  /// Null if it is missing.
  const toml::node* take(const std::string& key);
  const toml::table* table(const std::string& key, std::string_view example);

  void text(const std::string& key, std::string& target);
  void flag(const std::string& key, bool& target);
  void number(const std::string& key, double& target);
  std::optional<std::int64_t> whole(const std::string& key, std::int64_t least, std::int64_t most);
  std::optional<std::uint64_t> milliseconds(const std::string& key);
  /// Refuses 0, which the record would take for no bound at all.
  void time(const std::string& key, std::uint64_t& target_ms);
  std::optional<std::uint64_t> bytes(const std::string& key);
  /// The place of its value among `choices`.
  std::optional<std::size_t> choice(const std::string& key, const Words& choices);

  bool has(const std::string& key) const { return values_.contains(key); }
  /// The key's line, or else the table's.
  std::size_t line(const std::string& key = {}) const;
  void mistake(const std::string& key, std::string_view text);

  /// Notes each key that was not asked for, and returns the lines of all by key.
  std::map<std::string, std::size_t> finish();

 private:
  /// The text of a value that needs a unit.
  std::optional<std::string> quantity(const std::string& key, std::string_view example);

  std::size_t line_;
  std::vector<AtLine>& mistakes_;
  std::map<std::string, const toml::node*> values_;
  Words known_;
};

}  // namespace mesh::cli
