// The two ends of a snapshot's transfer. Each holds a few chunks at most.
#pragma once

#include <cstdint>
#include <deque>
#include <optional>

#include "base/state.hpp"
#include "consensus/journal.hpp"

namespace mesh {

/// Reads a frozen view of the store in chunks, and sends them on the bulk connection.
class SnapshotSender {
 public:
  /// `transfer` also names the view, and tags the reads. The view reflects at least `index`.
  SnapshotSender() = default;
  SnapshotSender(MemberId to, Term term, std::uint64_t transfer, Index index,
                 const ConsensusSettings& settings, Instant now);

  std::uint64_t transfer() const { return transfer_; }
  Term term() const { return term_; }
  Index index() const { return index_; }
  /// It has arrived, or has been given up.
  bool ended() const { return ended_; }

  void on(msg::SpanRows page, Context& context);
  void on(const msg::SnapshotProgress& progress, Instant now);
  /// Reads on as far as the window allows. It needs calling at every heartbeat.
  void advance(Context& context);
  void close(Context& context) const;

  MESH_STATE(to_, term_, transfer_, index_, settings_, starts_, written_, next_, chunks_, reading_,
             opened_, ended_, progressed_, resent_)

 private:
  MemberId to_ = MemberId::none;
  Term term_ = Term::none;
  std::uint64_t transfer_ = 0;
  Index index_ = 0;
  ConsensusSettings settings_;
  /// Where each chunk begins, from the first that is not written to the first never read.
  std::deque<msg::Key> starts_;
  std::uint64_t written_ = 0;
  std::uint64_t next_ = 0;
  std::optional<std::uint64_t> chunks_;
  std::optional<std::uint64_t> reading_;
  bool opened_ = false;
  bool ended_ = false;
  Instant progressed_;
  Instant resent_;
};

/// Stages chunks in the store, and gives Raft the snapshot when it is whole.
class SnapshotReceiver {
 public:
  void on(MemberId from, msg::SnapshotChunk chunk, Raft& raft, Journal& journal, Context& context);
  /// Tells the sender of the chunks that the store has taken since the last call.
  void report(const Journal& journal, Context& context);

  MESH_STATE(from_, transfer_, applied_, written_, writing_)

 private:
  void tell(Context& context) const;

  MemberId from_ = MemberId::none;
  std::uint64_t transfer_ = 0;
  msg::RaftApplied applied_;
  std::uint64_t written_ = 0;
  /// The journal's serials for the chunks after those.
  std::deque<std::uint64_t> writing_;
};

}  // namespace mesh
