// Finds and merges member records.
#include "fleet/records.hpp"

#include <algorithm>

namespace mesh {

const msg::MemberRecord* Records::find(MemberId id) const {
  const auto found = records_.find(id);
  return found == records_.end() ? nullptr : &found->second;
}

const msg::MemberRecord* Records::named(std::string_view name) const {
  for (const auto& [id, record] : records_) {
    if (record.name == name && !record.removed) return &record;
  }
  return nullptr;
}

bool Records::merge(msg::MemberRecord record) {
  const msg::MemberRecord* held = find(record.id);
  if (record.id == MemberId::none || (held != nullptr && held->version >= record.version)) {
    return false;
  }
  version_ = std::max(version_, record.version);
  const MemberId id = record.id;
  records_[id] = std::move(record);
  return true;
}

msg::RosterRecords Records::since(std::uint64_t version) const {
  msg::RosterRecords changed{.since = version};
  for (const auto& [id, record] : records_) {
    if (record.version > version) changed.records.push_back(record);
  }
  return changed;
}

}  // namespace mesh
