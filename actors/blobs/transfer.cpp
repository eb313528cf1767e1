// The search for a holder, and the windowed copy from it.
#include "blobs/transfer.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "fleet/view.hpp"

namespace mesh {
namespace {

constexpr std::string_view none_to_ask = "this member has no sound copy of blob";
constexpr std::string_view none_has_it = "no reachable member has blob";

}  // namespace

bool found_no_holder(const msg::Failure& failure) {
  return failure.message.starts_with(none_to_ask) || failure.message.starts_with(none_has_it);
}

void Transfer::receive(const Envelope& mail, Context& context) {
  dispatch<msg::BlobChunk, msg::Done, msg::Tick, msg::BlobBusy, msg::BlobResumed, msg::BlobHere,
           msg::Failure, msg::FleetView, msg::Exited, msg::TransferStart>(
      mail.payload, [&](auto&& message) { on(std::forward<decltype(message)>(message), context); });
  if (has_view_ && !attempt_ && !ended_) proceed(context);
}

void Transfer::on(msg::TransferStart start, Context& context) {
  hash_ = std::move(start.hash);
  kept_ = start.kept;
  for (const MemberId holder : start.holders) add_source(holder, true, context);
  context.watch(local(Role::blob_disk));
  context.after(settings_.beat, msg::Tick{});
}

void Transfer::on(msg::FleetView view, Context& context) {
  view_ = std::move(view);
  has_view_ = true;
  // Programs and item lists are on the voters, so those come first.
  for (const MemberId voter : voters_of(view_)) add_source(voter, false, context);
  for (const msg::MemberView& member : view_.members) add_source(id_of(member), false, context);
}

void Transfer::on(const msg::Tick& tick, Context& context) {
  context.after(settings_.beat, tick);
  searches_all_ = true;
  if (attempt_) {
    watch_attempt(context);
    return;
  }
  for (Source& source : sources_) {
    if (source.standing != Standing::asked) continue;
    const bool lost = is_lost(view_, source.member);
    if (++source.silent_beats < settings_.probe_beats && !lost) {
      context.send(remote(source.member, Role::blob_disk), msg::BlobPull{.hash = hash_});
    } else {
      source.standing = Standing::out;
      source.why = lost ? "is lost" : "did not answer";
    }
  }
}

void Transfer::on(msg::BlobChunk chunk, Context& context) {
  if (Source* source = probed(context)) {
    source->standing = Standing::holds;
    source->size = chunk.size;
    return;
  }
  if (!is_current(context) || !attempt_->inherited) return;
  const std::uint64_t left = sources_[attempt_->source].size - attempt_->received;
  if (chunk.offset != attempt_->received || chunk.bytes.empty() || chunk.bytes.size() > left)
    return;
  attempt_->received += chunk.bytes.size();
  attempt_->asked = std::max(attempt_->asked, attempt_->received);
  attempt_->silent_beats = 0;
  ++attempt_->unwritten_chunks;
  context.send(local(Role::blob_disk),
               msg::BlobWrite{.hash = hash_,
                              .offset = chunk.offset,
                              .bytes = std::move(chunk.bytes),
                              .last = attempt_->received >= sources_[attempt_->source].size},
               attempt_->serial);
}

void Transfer::on(const msg::BlobBusy& /*busy*/, Context& context) {
  if (Source* source = probed(context)) source->silent_beats = 0;
  // The holder is checking its copy again. The next beat repeats the question.
  if (is_current(context)) attempt_->silent_beats = settings_.repeat_beats - 1;
}

void Transfer::on(const msg::BlobResumed& resumed, Context& context) {
  if (!is_current(context)) return;
  Attempt& attempt = attempt_.value();
  attempt.inherited = attempt.asked = attempt.received = resumed.offset;
  if (resumed.offset < sources_[attempt.source].size) return pull(context);
  ++attempt.unwritten_chunks;
  context.send(local(Role::blob_disk),
               msg::BlobWrite{.hash = hash_, .offset = resumed.offset, .last = true},
               attempt.serial);
}

void Transfer::on(const msg::Done& /*done*/, Context& context) {
  if (!is_current(context)) return;
  --attempt_->unwritten_chunks;
  pull(context);
}

void Transfer::on(const msg::BlobHere& here, Context& context) {
  end(here, context);
}

void Transfer::on(const msg::Failure& refusal, Context& context) {
  if (Source* source = probed(context)) {
    source->standing = Standing::out;
    source->why = refusal.message;
  } else if (!is_current(context)) {
    return;
  } else if (context.sender().member != context.self().member) {
    abandon(refusal.message);
  } else if (refusal.fault == Fault::bad_input) {
    on_mismatch(context);
  } else {
    end(refusal, context);
  }
}

void Transfer::on(const msg::Exited& /*exited*/, Context& context) {
  end(failure("the blob disk restarted while blob {} was being copied; try again", hash_), context);
}

void Transfer::add_source(MemberId member, bool named, const Context& context) {
  const bool known = std::any_of(sources_.begin(), sources_.end(),
                                 [&](const Source& source) { return source.member == member; });
  if (known || member == context.self().member || member == MemberId::none) return;
  sources_.push_back({.member = member, .named = named});
}

/// The sender, if the mail in hand answers a probe that is still open.
Transfer::Source* Transfer::probed(const Context& context) {
  if (context.tag() != 0) return nullptr;
  const auto found = std::find_if(sources_.begin(), sources_.end(), [&](const Source& source) {
    return source.member == context.sender().member && source.standing == Standing::asked;
  });
  return found == sources_.end() ? nullptr : &*found;
}

bool Transfer::is_current(const Context& context) const {
  if (!attempt_ || context.tag() != attempt_->serial) return false;
  const MemberId sender = context.sender().member;
  return sender == sources_[attempt_->source].member || sender == context.self().member;
}

/// With no copy under way: starts one, searches on, or gives up.
void Transfer::proceed(Context& context) {
  const auto holder = std::find_if(sources_.begin(), sources_.end(), [](const Source& source) {
    return source.standing == Standing::holds;
  });
  if (holder != sources_.end()) {
    begin(static_cast<std::size_t>(holder - sources_.begin()), context);
  } else if (std::all_of(sources_.begin(), sources_.end(),
                         [](const Source& source) { return source.standing == Standing::out; })) {
    end(nobody_has_it(), context);
  } else {
    probe(context);
  }
}

void Transfer::probe(Context& context) {
  std::size_t open = 0;
  bool hopeful = false;
  for (const Source& source : sources_) {
    if (source.standing == Standing::asked) ++open;
    hopeful |= source.named && source.standing != Standing::out && !is_lost(view_, source.member);
  }
  for (Source& source : sources_) {
    if (open >= settings_.max_probes || (!source.named && hopeful && !searches_all_)) return;
    if (source.standing != Standing::unasked) continue;
    source.standing = Standing::asked;
    ++open;
    context.send(remote(source.member, Role::blob_disk), msg::BlobPull{.hash = hash_});
  }
}

void Transfer::begin(std::size_t source, Context& context) {
  attempt_ = Attempt{.serial = ++attempts_, .source = source};
  context.send(local(Role::blob_disk),
               msg::BlobResume{.hash = hash_, .size = sources_[source].size, .kept = kept_},
               attempts_);
}

void Transfer::pull(Context& context) {
  Attempt& attempt = attempt_.value();
  const Source& source = sources_[attempt.source];
  const auto has_room = [&] {
    const std::uint64_t in_flight = (attempt.asked - attempt.received) / settings_.chunk_bytes;
    return in_flight + attempt.unwritten_chunks < settings_.window;
  };
  while (attempt.asked < source.size && has_room()) {
    context.send(
        remote(source.member, Role::blob_disk),
        msg::BlobPull{.hash = hash_, .offset = attempt.asked, .length = settings_.chunk_bytes},
        attempt.serial);
    attempt.asked += settings_.chunk_bytes;
  }
}

void Transfer::watch_attempt(Context& context) {
  Attempt& attempt = attempt_.value();
  // While the local disk is at work, the wait is not the holder's fault.
  if (!attempt.inherited || attempt.unwritten_chunks > 0) return;
  ++attempt.silent_beats;
  if (attempt.silent_beats > 1 && is_lost(view_, sources_[attempt.source].member)) {
    abandon("was lost during the copy");
  } else if (attempt.silent_beats >= settings_.stall_beats) {
    abandon("stopped sending");
  } else if (attempt.silent_beats % settings_.repeat_beats == 0) {
    attempt.asked = attempt.received;
    pull(context);
  }
}

/// The disk has thrown the draft away. Only a holder that sent all of it is to blame.
void Transfer::on_mismatch(Context& context) {
  if (attempt_->inherited.value_or(0) > 0) {
    attempt_.reset();
    return;
  }
  context.send(remote(sources_[attempt_->source].member, Role::blob_disk),
               msg::BlobDoubt{.hash = hash_});
  abandon("sent bytes that do not match the hash");
}

void Transfer::abandon(std::string why) {
  Source& source = sources_[attempt_.value().source];
  source.standing = Standing::out;
  source.why = std::move(why);
  attempt_.reset();
}

msg::Failure Transfer::nobody_has_it() const {
  if (sources_.empty()) {
    return failure("{} {}, and there is no other to ask", none_to_ask, hash_);
  }
  std::string asked;
  for (std::size_t i = 0; i < std::min(sources_.size(), settings_.listed_members); ++i) {
    asked += fmt::format("{}{}: {}", i == 0 ? "" : "; ", name_of(view_, sources_[i].member),
                         sources_[i].why);
  }
  if (sources_.size() > settings_.listed_members) {
    asked += fmt::format("; and {} more", sources_.size() - settings_.listed_members);
  }
  return failure("{} {} ({}); see `mesh members`", none_has_it, hash_, asked);
}

void Transfer::end(const Payload& outcome, Context& context) {
  ended_ = true;
  context.send(local(Role::blobs), outcome, context.self().key);
  context.exit();
}

}  // namespace mesh
