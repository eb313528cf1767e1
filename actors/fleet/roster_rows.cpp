// Lays the roster out as rows: the seats first, then one row for each member.
#include "fleet/roster_rows.hpp"

#include <limits>

#include "base/payload.hpp"

namespace mesh {
namespace {

constexpr std::uint64_t unbounded = std::numeric_limits<std::uint64_t>::max();

msg::Key key_of(MemberId member) {
  return {msg::Space::roster, 0, 0, raw(member)};
}

}  // namespace

msg::ReadRows RosterRows::query() {
  return {
      .scans = {{.from = key_of(MemberId::none), .through = unbounded, .max_bytes = unbounded}}};
}

void RosterRows::load(const msg::Rows& rows, Records& records, LeaderNews& news) {
  if (rows.scans.empty()) return;
  Records stored;
  for (const msg::Row& row : rows.scans.front().rows) {
    if (row.key == key_of(MemberId::none)) {
      saved_.seats = decode<msg::Leadership>(row.value).value_or(msg::Leadership{});
    } else if (auto record = decode<msg::MemberRecord>(row.value)) {
      stored.merge(std::move(*record));
    } else {
      // A list with a hole would pass for complete, and the hole would never be filled.
      return;
    }
  }
  saved_.version = stored.version();
  sent_ = saved_;
  for (const auto& [id, record] : stored.all()) records.merge(record);
  news.recall(saved_.seats);
}

std::optional<msg::WriteRows> RosterRows::changes(const Records& records,
                                                  const msg::Leadership& seats) {
  const Content content{records.version(), {.voters = seats.voters, .standbys = seats.standbys}};
  if (content == saved_ && content == sent_) return std::nullopt;
  msg::WriteRows write;
  write.changes.push_back({.key = key_of(MemberId::none), .value = encode(content.seats).copy()});
  for (const msg::MemberRecord& record : records.since(saved_.version).records) {
    write.changes.push_back({.key = key_of(record.id), .value = encode(record).copy()});
  }
  if (content != sent_) ++tag_;
  sent_ = content;
  return write;
}

void RosterRows::confirmed(std::uint64_t tag) {
  if (tag == tag_) saved_ = sent_;
}

}  // namespace mesh
