// Matches the marks of a command's ranks by their names.
#include "gangs/marks.hpp"

#include <algorithm>

#include "exec/checkpoint_door.hpp"
#include "gangs/settings.hpp"

namespace mesh {
namespace {

auto find_match(const std::vector<msg::RankCheckpoint>& marks, const msg::RankCheckpoint& mark) {
  return std::find_if(marks.begin(), marks.end(), [&](const msg::RankCheckpoint& one) {
    return one.name == mark.name && one.repeat == mark.repeat;
  });
}

bool is_complete(const msg::GangRecord& record, const msg::RankCheckpoint& mark) {
  return std::all_of(record.ranks.begin(), record.ranks.end(), [&](const msg::RankRecord& rank) {
    return find_match(rank.marks, mark) != rank.marks.end();
  });
}

/// Whether some rank has made as many calls without keeping a match, so that none is to be
/// expected.
bool is_passed_over(const msg::GangRecord& record, const msg::RankCheckpoint& mark) {
  return std::any_of(record.ranks.begin(), record.ranks.end(), [&](const msg::RankRecord& rank) {
    return rank.marked >= mark.serial && find_match(rank.marks, mark) == rank.marks.end();
  });
}

/// The oldest that can still be matched stay, or a rank that is far behind would never find a
/// match.
void make_room(const msg::GangRecord& record, msg::RankRecord& rank) {
  if (rank.marks.size() < gang_settings.max_marks) return;
  rank.marks.erase(std::find_if(rank.marks.begin(), std::prev(rank.marks.end()),
                                [&](const auto& one) { return is_passed_over(record, one); }));
}

/// With the loss of that one member, the gang would go back to its beginning.
bool would_lose_a_copy(const msg::RankRecord& rank, const msg::RankCheckpoint& mark,
                       const GangSight& sight) {
  return mark.holders.size() < 2 && !rank.checkpoint.empty() &&
         rank.checkpoint.front().holders.size() >= 2 && sight.has_keeper_beside(rank.member);
}

/// Earlier marks go too, so that no later commit can be a step back.
void commit(msg::GangRecord& record, const msg::RankCheckpoint& mark, std::uint64_t wall_ms) {
  for (msg::RankRecord& rank : record.ranks) {
    if (mark.shared) {
      rank.checkpoint = {mark};
      rank.marks.clear();
      continue;
    }
    const auto own = find_match(rank.marks, mark);
    rank.checkpoint = {*own};
    rank.marks.erase(rank.marks.begin(), std::next(own));
  }
  ++record.checkpoints;
  record.checkpoint_name = mark.name;
  record.checkpoint_ms = wall_ms;
}

}  // namespace

bool is_in_bounds(const msg::RankCheckpoint& stored) {
  constexpr std::size_t hash_digits = 64;
  constexpr std::size_t max_holders = 8;
  return stored.name.size() <= max_checkpoint_name_bytes && stored.hash.size() <= hash_digits &&
         stored.holders.size() <= max_holders;
}

void take_marks(msg::GangRecord& record, const GangSight& sight, std::uint64_t wall_ms) {
  for (std::size_t number = 0; number < record.ranks.size(); ++number) {
    msg::RankRecord& rank = record.ranks[number];
    if (!sight.ranks[number].speaks_of(rank)) continue;
    for (const msg::RankCheckpoint& mark : sight.ranks[number].checkin.checkpoints) {
      if (mark.serial <= rank.marked) continue;
      rank.marked = mark.serial;
      if (!is_in_bounds(mark)) continue;
      if ((mark.shared && number != 0) || would_lose_a_copy(rank, mark, sight)) continue;
      make_room(record, rank);
      rank.marks.push_back(mark);
      if (mark.shared || is_complete(record, mark)) commit(record, mark, wall_ms);
    }
  }
}

}  // namespace mesh
