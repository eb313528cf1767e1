// Finds, measures and trims entries of the log.
#include "consensus/raft_log.hpp"

#include <algorithm>
#include <utility>

#include "base/error.hpp"

namespace mesh {
namespace {

/// The first index in [low, high) for which `holds`, which is false and then true; or `high`.
template <class Predicate>
Index first_where(Index low, Index high, const Predicate& holds) {
  while (low < high) {
    const Index middle = low + (high - low) / 2;
    if (holds(middle)) {
      high = middle;
    } else {
      low = middle + 1;
    }
  }
  return low;
}

bool lists(const std::vector<MemberId>& members, MemberId member) {
  return std::find(members.begin(), members.end(), member) != members.end();
}

}  // namespace

bool votes(const Seats& seats, MemberId member) {
  return lists(seats.voters, member);
}

bool is_seated(const Seats& seats, MemberId member) {
  return votes(seats, member) || lists(seats.standbys, member);
}

msg::RaftEntry to_wire(const Entry& entry) {
  return {.term = entry.term,
          .type = entry.type,
          .request = entry.request,
          .wall_ms = entry.wall_ms,
          .kind = entry.command.kind(),
          .body = entry.command.copy()};
}

std::optional<Entry> from_wire(msg::RaftEntry entry) {
  Payload command(entry.kind, std::move(entry.body));
  if (entry.type == EntryType::seats && !command.as<Seats>()) return std::nullopt;
  return Entry{entry.term, entry.type, entry.request, entry.wall_ms, std::move(command)};
}

RaftLog::RaftLog(Position base, Index seated_at, Seats seats) : base_(base) {
  seats_[seated_at] = std::move(seats);
}

Term RaftLog::term(Index index) const {
  invariant(base_.index <= index && index <= last(), "a term is asked of an entry in the log");
  return index == base_.index ? base_.term : slots_[index - base_.index - 1].term;
}

bool RaftLog::contains(const Position& position) const {
  return base_.index <= position.index && position.index <= last() &&
         term(position.index) == position.term;
}

Index RaftLog::last_not_after(const Position& position) const {
  if (position.index < base_.index) return position.index;
  const Index later = first_where(base_.index, std::min(position.index, last()) + 1,
                                  [&](Index index) { return term(index) > position.term; });
  return later == 0 ? 0 : later - 1;
}

std::uint64_t RaftLog::end_bytes(Index index) const {
  return index == base_.index ? base_bytes_ : slots_[index - base_.index - 1].end_bytes;
}

Amount RaftLog::between(Index after, Index through) const {
  after = std::clamp(after, base_.index, last());
  through = std::clamp(through, after, last());
  return {through - after, end_bytes(through) - end_bytes(after)};
}

Index RaftLog::reach(Index after, const Amount& limit) const {
  return first_where(std::clamp(after, base_.index, last()), last(),
                     [&](Index index) { return between(after, index).reaches(limit); });
}

Index RaftLog::reach_back(Index through, const Amount& limit) const {
  const Index too_near = first_where(base_.index + 1, through + 1, [&](Index index) {
    return !between(index, through).reaches(limit);
  });
  return too_near - 1;
}

const Entry& RaftLog::at(Index index) const {
  invariant(released() < index && index <= last(), "an entry that is wanted whole is in memory");
  return held_[index - released() - 1];
}

const Seats& RaftLog::seats_at(Index index) const {
  return std::prev(seats_.upper_bound(index))->second;
}

void RaftLog::append(Entry entry) {
  slots_.push_back({entry.term, end_bytes(last()) + entry.command.bytes().size()});
  if (entry.type == EntryType::seats) seats_[last()] = entry.command.as<Seats>().value();
  held_.push_back(std::move(entry));
}

void RaftLog::truncate_after(Index index) {
  invariant(index >= released(), "only entries that are not applied are truncated");
  while (last() > index) {
    slots_.pop_back();
    held_.pop_back();
  }
  seats_.erase(seats_.upper_bound(index), seats_.end());
}

void RaftLog::release_through(Index index) {
  while (released() < index) held_.pop_front();
  seats_.erase(seats_.begin(), std::prev(seats_.upper_bound(released())));
}

void RaftLog::compact_through(Index index) {
  release_through(index);
  while (base_.index < index) {
    base_ = {base_.index + 1, slots_.front().term};
    base_bytes_ = slots_.front().end_bytes;
    slots_.pop_front();
  }
}

}  // namespace mesh
