// The commands that a member's machines apply, and who may give them.
#pragma once

#include "consensus/command_rules.hpp"
#include "events/event_book.hpp"
#include "fleet/register.hpp"
#include "node/book_owners.hpp"

namespace mesh {

class Commands final : public CommandRules {
 public:
  /// All are the same replica's.
  Commands(const Register& members, const EventBook& events, const Books& books)
      : members_(members), events_(events), owners_(members, books) {}

  bool knows(const Payload& command) const override;
  std::optional<MemberId> removes(const Payload& command) const override;
  Result<Payload> admit(const Payload& request, const Petitioner& from) const override;
  std::optional<std::string> takes_names_for(const Payload& command,
                                             const Petitioner& from) const override;
  std::uint64_t members_version() const override { return members_.records().version(); }
  std::string name_of(MemberId member) const override;

 private:
  Caller caller_of(const Petitioner& from) const;

  const Register& members_;
  const EventBook& events_;
  BookOwners owners_;
};

}  // namespace mesh
