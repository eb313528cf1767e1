// The member records, with the versions by which a copy of them catches up.
#pragma once

#include <cstdint>
#include <map>
#include <string_view>

#include "base/ids.hpp"
#include "base/state.hpp"
#include "schema/roster.hpp"

namespace mesh {

/// Holds every change up to `version()`. A record is never dropped, so neither is its id.
class Records {
 public:
  std::uint64_t version() const { return version_; }
  const std::map<MemberId, msg::MemberRecord>& all() const { return records_; }
  const msg::MemberRecord* find(MemberId id) const;
  /// The name of a removed member is free.
  const msg::MemberRecord* named(std::string_view name) const;

  /// Keeps the record if it is newer than the one held, and says whether it was.
  bool merge(msg::MemberRecord record);
  msg::RosterRecords since(std::uint64_t version) const;

  MESH_STATE(records_, version_)

 private:
  std::map<MemberId, msg::MemberRecord> records_;
  std::uint64_t version_ = 0;
};

}  // namespace mesh
