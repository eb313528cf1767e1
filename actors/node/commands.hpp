// The commands that a member's machines apply.
#pragma once

#include "consensus/command_rules.hpp"
#include "fleet/register.hpp"

namespace mesh {

class Commands final : public CommandRules {
 public:
  /// `members` is the same replica's register.
  explicit Commands(const Register& members) : members_(members) {}

  bool knows(const Payload& command) const override;
  std::optional<MemberId> removes(const Payload& command) const override;
  std::uint64_t members_version() const override { return members_.records().version(); }
  std::string name_of(MemberId member) const override;

 private:
  const Register& members_;
};

}  // namespace mesh
