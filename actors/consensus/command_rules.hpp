// What a replica must know about a command before it is applied.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "base/ids.hpp"
#include "base/payload.hpp"

namespace mesh {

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

  /// Candidates of this version or a later one reflect every removal that has been applied.
  virtual std::uint64_t members_version() const = 0;
  virtual std::string name_of(MemberId member) const = 0;
};

}  // namespace mesh
