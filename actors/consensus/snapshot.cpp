// Chunks under a window, sent again from the first that is missing when progress stops.
#include "consensus/snapshot.hpp"

#include <algorithm>
#include <utility>

#include "base/formats.hpp"
#include "base/log.hpp"
#include "consensus/outdated.hpp"

namespace mesh {
namespace {

msg::Key last_replicated_key() {
  return {static_cast<msg::Space>(raw(msg::Space::local) - 1), UINT64_MAX, UINT64_MAX, UINT64_MAX};
}

std::optional<msg::RaftApplied> opening_of(const msg::SnapshotChunk& chunk) {
  if (chunk.number != 0 || chunk.rows.empty() || chunk.rows.front().key != raft_key::applied()) {
    return std::nullopt;
  }
  return decode<msg::RaftApplied>(chunk.rows.front().value);
}

}  // namespace

SnapshotSender::SnapshotSender(MemberId to, Term term, std::uint64_t transfer, Index index,
                               const ConsensusSettings& settings, Instant now)
    : to_(to),
      term_(term),
      transfer_(transfer),
      index_(index),
      settings_(settings),
      starts_{raft_key::applied()},
      progressed_(now),
      resent_(now) {}

void SnapshotSender::advance(Context& context) {
  if (context.now() - progressed_ >= settings_.snapshot_patience) ended_ = true;
  if (ended_ || reading_) return;
  if (context.now() - resent_ >= settings_.snapshot_resend) {
    resent_ = context.now();
    next_ = written_;
  }
  // The link may only be slow, so a repeat is one chunk and not a whole window.
  const std::uint64_t window = resent_ > progressed_ ? 1 : settings_.snapshot_window;
  if (next_ == chunks_ || next_ - written_ >= window) return;
  reading_ = next_;
  context.send(local(Role::store),
               msg::ReadSpan{.first = starts_.at(next_ - written_),
                             .last = last_replicated_key(),
                             .max_bytes = settings_.page_bytes,
                             .view = transfer_,
                             .open = !std::exchange(opened_, true),
                             .strict = true},
               transfer_);
}

void SnapshotSender::on(msg::SpanRows page, Context& context) {
  if (!page.failure.empty()) {
    log::warning("cannot send a snapshot to member {}: {}", raw(to_), page.failure);
    ended_ = true;
    return;
  }
  if (std::exchange(reading_, std::nullopt) != next_) return;
  const std::uint64_t number = next_++;
  if (starts_.size() == next_ - written_) starts_.push_back(page.rest);
  if (!page.more) chunks_ = next_;
  context.send_bulk(remote(to_, Role::replica), msg::SnapshotChunk{.term = term_,
                                                                   .transfer = transfer_,
                                                                   .number = number,
                                                                   .rows = std::move(page.rows),
                                                                   .last = !page.more});
}

void SnapshotSender::on(const msg::SnapshotProgress& progress, Instant now) {
  if (progress.transfer != transfer_) return;
  for (; written_ < progress.written && starts_.size() > 1; ++written_) {
    starts_.pop_front();
    progressed_ = now;
    resent_ = now;
  }
  next_ = std::max(next_, written_);
  if (progress.refused || written_ == chunks_) ended_ = true;
}

void SnapshotSender::close(Context& context) const {
  context.send(local(Role::store), msg::CloseView{.view = transfer_});
}

void SnapshotReceiver::on(MemberId from, msg::SnapshotChunk chunk, Raft& raft, Journal& journal,
                          Context& context) {
  if (!raft.hear_leader(from, chunk.term)) return;
  if (from != from_ || chunk.transfer != transfer_) {
    auto applied = opening_of(chunk);
    if (applied && applied->format > state_format) {
      context.exit(fmt::format("the leader's state has format {}, and this mesh reads {}; {}",
                               applied->format, state_format, upgrade_advice));
      return;
    }
    if (!applied || journal.stall()) {
      context.reply(msg::SnapshotProgress{.transfer = chunk.transfer, .refused = true});
      return;
    }
    *this = {};
    from_ = from;
    transfer_ = chunk.transfer;
    applied_ = std::move(*applied);
  }
  if (chunk.number != written_ + writing_.size()) {
    tell(context);
    return;
  }
  writing_.push_back(journal.write(
      msg::Persist{.restage = chunk.number == 0, .staged = std::move(chunk.rows)}, context));
  if (!chunk.last) return;
  const bool installs = raft.restore({applied_.index, applied_.term},
                                     {.voters = applied_.voters, .standbys = applied_.standbys});
  if (!installs) journal.write(msg::Persist{.restage = true}, context);
}

void SnapshotReceiver::report(const Journal& journal, Context& context) {
  const std::uint64_t before = written_;
  for (; !writing_.empty() && journal.is_written(writing_.front()); ++written_) {
    writing_.pop_front();
  }
  if (written_ != before) tell(context);
}

void SnapshotReceiver::tell(Context& context) const {
  context.send(remote(from_, Role::replica),
               msg::SnapshotProgress{.transfer = transfer_, .written = written_});
}

}  // namespace mesh
