// How a replica loads its state, at the start and after a snapshot.
#include <utility>

#include "consensus/replica.hpp"

namespace mesh {

void Replica::begin_loading(Context& context) {
  loaded_ = spaces_loaded_ = false;
  loader_ = filler_ = {};
  if (!raft_) {
    loader_.add(msg::Space::replica);
    loader_.add(msg::Space::raft);
  }
  requests_ = {};
  loader_.add(msg::Space::requests);
  for (const std::unique_ptr<Machine>& machine : machines_) {
    machine->clear();
    for (const msg::Space space : machine->restores_from()) loader_.add(space);
  }
  read_page(context);
}

bool Replica::restore_row(const msg::Row& row) {
  const msg::Space space = row.key.space();
  if (space == msg::Space::requests) return requests_.restore(row);
  const auto machine = restorers_.find(space);
  return machine == restorers_.end() ? restorer_.take(row) : machine->second->restore(row);
}

void Replica::read_page(Context& context) {
  load_tag_ = ++last_tag_;
  context.send(local(Role::store), loader_.next_read(settings_.page_bytes), load_tag_);
}

void Replica::take_page(const msg::SpanRows& page, Context& context) {
  if (loader_.done()) return;
  const auto take_row = [this](const msg::Row& row) { return restore_row(row); };
  if (!page.failure.empty()) {
    context.after(settings_.load_retry,
                  msg::ReplicaTimer{.alarm = msg::ReplicaAlarm::load, .serial = load_tag_});
    return;
  }
  if (const auto taken = loader_.take(page, take_row); !taken) {
    context.exit(taken.error().message);
    return;
  }
  if (loader_.done() && !std::exchange(spaces_loaded_, true)) {
    for (const std::unique_ptr<Machine>& machine : machines_) {
      for (const msg::KeySpan& span : machine->also_restores()) loader_.add(span);
    }
  }
  if (!loader_.done()) {
    read_page(context);
  } else if (loaded_) {
    finish_recall(context);
  } else {
    finish_loading(context);
  }
}

void Replica::finish_loading(Context& context) {
  if (!raft_) {
    auto state = restorer_.finish();
    if (!state) {
      context.exit("the database is damaged: its log and its state disagree");
      return;
    }
    raft_ = std::make_unique<Raft>(context.self().member, std::move(*state), settings_, start_.seed,
                                   context.now());
    if (start_.found) raft_->found();
  }
  loaded_ = true;
  for (const std::unique_ptr<Machine>& machine : machines_) machine->restored(context);
  begin_filling(context);
  deferred_bytes_ = 0;
  for (const Deferred& mail : std::exchange(deferred_, {})) {
    Context step(context.self(), context.now(), context.wall_ms(), mail.asker);
    serve(mail.payload, step);
    pass_effects(step, context);
  }
}

void Replica::defer(const Payload& payload, Context& context) {
  if (!Amount{deferred_.size(), deferred_bytes_}.reaches(settings_.waiting)) {
    deferred_.push_back({payload, context.asker()});
    deferred_bytes_ += payload.bytes().size();
  } else if (payload.is<msg::Propose>() || payload.is<msg::Read>()) {
    context.reply(
        unavailable("this member is loading its state, and the limit of {} requests "
                    "already waits; try again",
                    settings_.waiting.entries));
  }
}

}  // namespace mesh
