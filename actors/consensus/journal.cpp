// Turns Raft's writes into changes of rows, and follows each write until the store has it.
#include "consensus/journal.hpp"

#include <utility>

#include "consensus/bulk_packing.hpp"

namespace mesh {
namespace {

msg::RowChange putting(const msg::Key& key, const Payload& value) {
  return {.key = key, .value = value.copy()};
}

msg::RowChange erasing_entries(Index first, Index last) {
  return {.erase = true, .key = raft_key::entry(first), .last = raft_key::entry(last)};
}

}  // namespace

std::optional<Entry> entry_in(const msg::Row& row) {
  auto stored = decode<msg::RaftEntry>(row.value);
  if (!stored) return std::nullopt;
  return from_wire(std::move(*stored));
}

std::uint64_t Journal::write(msg::Persist persist, Context& context) {
  persist.serial = ++serial_;
  Payload payload = pack_persist(persist);
  if (pending_.empty()) progressed_ = context.now();
  pending_.push_back({.bytes = payload.bytes().size()});
  pending_bytes_ += payload.bytes().size();
  context.send(local(Role::store), std::move(payload));
  return serial_;
}

std::uint64_t Journal::write(const RaftWrite& write, Context& context) {
  msg::Persist persist{.sync = write.sync, .install = write.install};
  std::vector<msg::RowChange>& changes = persist.changes;
  if (write.ballot) changes.push_back(putting(raft_key::ballot(), *write.ballot));
  if (write.install || write.truncate) changes.push_back(erasing_entries(write.first, UINT64_MAX));
  Index index = write.first;
  for (const Entry& entry : write.entries) {
    changes.push_back({.key = raft_key::entry(index++), .value = pack_entry(entry)});
  }
  if (write.base) {
    changes.push_back(erasing_entries(0, write.base->index));
    changes.push_back(putting(raft_key::base(),
                              msg::RaftBase{.index = write.base->index, .term = write.base->term}));
  }
  this->write(std::move(persist), context);
  pending_.back().raft_serial = write.serial;
  return serial_;
}

std::optional<std::uint64_t> Journal::on(const msg::Persisted& persisted, Instant now) {
  progressed_ = now;
  stall_.reset();
  std::optional<std::uint64_t> raft_serial;
  if (persisted.serial > serial_) return raft_serial;
  for (; written_ < persisted.serial; ++written_) {
    if (pending_.front().raft_serial) raft_serial = pending_.front().raft_serial;
    pending_bytes_ -= pending_.front().bytes;
    pending_.pop_front();
  }
  return raft_serial;
}

}  // namespace mesh
