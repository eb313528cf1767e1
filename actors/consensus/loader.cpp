// Pages through spans, and rebuilds Raft's state from its rows.
#include "consensus/loader.hpp"

#include <algorithm>
#include <utility>

#include "consensus/journal.hpp"

namespace mesh {

void Loader::add(msg::Space space) {
  add({.first = {space, 0, 0, 0}, .last = {space, UINT64_MAX, UINT64_MAX, UINT64_MAX}});
}

msg::ReadSpan Loader::next_read(std::uint64_t max_bytes) const {
  // Each costs the store a search, also when it has no row.
  constexpr std::ptrdiff_t spans_per_read = 512;
  const auto end = spans_.begin() + std::min(std::ssize(spans_), spans_per_read);
  return {.first = spans_.front().first,
          .last = spans_.front().last,
          .max_bytes = max_bytes,
          .strict = reads_ == Reads::after_earlier_writes,
          .further = {spans_.begin() + 1, end}};
}

Result<> Loader::take(const msg::SpanRows& page, const Taker& take_row) {
  for (const msg::Row& row : page.rows) {
    if (take_row(row)) continue;
    return failure("the database is damaged at row {}/{}/{}/{}",
                   wire::EnumNameSpace(row.key.space()), row.key.a(), row.key.b(), row.key.c());
  }
  spans_.erase(spans_.begin(), spans_.begin() + page.whole);
  if (page.more) spans_.front().first = page.rest;
  return {};
}

void RaftRestorer::begin_log(Position base) {
  state_.applied = applied_.index;
  state_.log =
      RaftLog(base, applied_.index, {.voters = applied_.voters, .standbys = applied_.standbys});
}

bool RaftRestorer::take(const msg::Row& row) {
  if (row.key == raft_key::applied()) {
    auto applied = decode<msg::RaftApplied>(row.value);
    if (!applied) return false;
    applied_ = std::move(*applied);
    begin_log({});
    return true;
  }
  if (row.key == raft_key::ballot()) {
    const auto ballot = decode<msg::RaftBallot>(row.value);
    if (ballot) state_.ballot = *ballot;
    return ballot.has_value();
  }
  if (row.key == raft_key::base()) {
    const auto base = decode<msg::RaftBase>(row.value);
    if (base) begin_log({base->index, base->term});
    return base.has_value();
  }
  auto entry = entry_in(row);
  if (!entry || row.key != raft_key::entry(state_.log.last() + 1)) return false;
  state_.log.append(std::move(*entry));
  state_.log.release_through(std::min(applied_.index, state_.log.last()));
  return true;
}

std::optional<RaftState> RaftRestorer::finish() {
  if (!state_.log.contains({applied_.index, applied_.term})) return std::nullopt;
  return std::move(state_);
}

}  // namespace mesh
