// What a replica must know about a command before it is applied, and about who may ask what.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "base/error.hpp"
#include "base/ids.hpp"
#include "base/payload.hpp"
#include "base/state.hpp"

namespace mesh {

/// The member that sent a command or a read, and what it says of its client.
struct Petitioner {
  MemberId member = MemberId::none;
  std::string user;
  bool runs_member = false;

  MESH_STATE(member, user, runs_member)
};

/// It has no state of its own, and answers from what the replica's machines have applied.
class CommandRules {
 public:
  CommandRules() = default;
  CommandRules(const CommandRules&) = delete;
  CommandRules& operator=(const CommandRules&) = delete;
  virtual ~CommandRules() = default;

  /// Whether this version of mesh applies commands of its kind. Its body may still be malformed.
  virtual bool knows(const Payload& command) const = 0;

  /// Nothing unless it is a removal; then the member that it names, or none if there is no such.
  virtual std::optional<MemberId> removes(const Payload& command) const = 0;

  /// The command or the question as the machines should get it, or why it is not allowed. Done
  /// stands for a question that only asked whether something is allowed.
  virtual Result<Payload> admit(const Payload& request, const Petitioner& /*from*/) const {
    return request;
  }

  /// The user for whom a command takes names, if it does. It can be judged only when every other
  /// user's command of that kind has been applied.
  virtual std::optional<std::string> takes_names_for(const Payload& /*command*/,
                                                     const Petitioner& /*from*/) const {
    return std::nullopt;
  }

  /// Candidates of this version or a later one reflect every removal that has been applied.
  virtual std::uint64_t members_version() const = 0;
  virtual std::string name_of(MemberId member) const = 0;
};

}  // namespace mesh
