// How a replica reads the rows that a machine lacks: in the background, or while the messages that
// need them wait.
#include <algorithm>
#include <utility>

#include "consensus/replica.hpp"

namespace mesh {

bool Replica::prepare(const Payload& message) {
  bool ready = true;
  for (const std::unique_ptr<Machine>& machine : machines_) {
    ready = machine->prepare(message) && ready;
  }
  return ready;
}

bool Replica::prepare_entry(Index index, Index last) {
  const auto prepare_at = [this](Index at) {
    const Entry& entry = raft_->log().at(at);
    return entry.type != EntryType::command || prepare(entry.command);
  };
  if (prepare_at(index)) return true;
  // The next ones share its read.
  const Index through = loader_.done() ? std::min(last, index + settings_.recall_ahead) : index;
  for (Index next = index + 1; next <= through; ++next) prepare_at(next);
  return false;
}

void Replica::recall(Context& context) {
  if (!loaded_ || !loader_.done()) return;
  parked_bytes_ = 0;
  for (const Deferred& mail : std::exchange(parked_, {})) offer(mail.payload, mail.asker, context);
  if (journal_.is_written(writing_.serial)) {
    written_ = writing_.applied;
    writing_ = {.serial = journal_.last_serial(), .applied = raft_->applied()};
  }
  // What a machine lets go is on disk, so a write that is stalled does not hold up its return.
  loader_ = Loader(Loader::Reads::at_once);
  for (const std::unique_ptr<Machine>& machine : machines_) {
    for (const msg::KeySpan& span : machine->begin_recall(written_)) loader_.add(span);
  }
  if (!loader_.done()) read_page(context);
}

void Replica::finish_recall(Context& context) {
  for (const std::unique_ptr<Machine>& machine : machines_) {
    if (const auto whole = machine->end_recall(); !whole) {
      loaded_ = false;
      context.exit(whole.error().message);
      return;
    }
  }
}

void Replica::begin_filling(Context& context) {
  // No row changes before it has been recalled, so no write need be waited for.
  filler_ = Loader(Loader::Reads::at_once);
  for (const std::unique_ptr<Machine>& machine : machines_) {
    for (const msg::Space space : machine->fills_from()) filler_.add(space);
  }
  read_fill(context);
}

void Replica::read_fill(Context& context) {
  fill_tag_ = ++last_tag_;
  if (filler_.done()) return;
  context.send(local(Role::store), filler_.next_read(settings_.fill_bytes), fill_tag_);
}

void Replica::take_fill(const msg::SpanRows& page, Context& context) {
  if (filler_.done()) return;
  const bool was_read = page.failure.empty();
  Result<> taken;
  if (was_read) taken = filler_.take(page, [this](const auto& row) { return restore_row(row); });
  for (const std::unique_ptr<Machine>& machine : machines_) {
    if (taken && filler_.done()) taken = machine->filled();
  }
  if (!taken) {
    loaded_ = false;
    context.exit(taken.error().message);
  } else if (!filler_.done()) {
    context.after(was_read ? settings_.fill_pause : settings_.load_retry,
                  msg::ReplicaTimer{.alarm = msg::ReplicaAlarm::load, .serial = fill_tag_});
  }
}

}  // namespace mesh
