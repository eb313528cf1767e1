// The replica actor: it runs Raft over the store and the link, and applies commands to machines.
#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "base/state.hpp"
#include "consensus/command_rules.hpp"
#include "consensus/commit_times.hpp"
#include "consensus/loader.hpp"
#include "consensus/machine.hpp"
#include "consensus/request_table.hpp"
#include "consensus/seating.hpp"
#include "consensus/snapshot.hpp"

namespace mesh {

class Replica final : public Actor {
 public:
  Replica(std::vector<std::unique_ptr<Machine>> machines, std::unique_ptr<CommandRules> rules,
          const ConsensusSettings& settings = {});

  void receive(const Envelope& envelope, Context& context) override;

  /// For checkers that stand outside the member. Null until the log is loaded.
  const Raft* raft() const { return raft_.get(); }

  bool show_state(Archive& archive) override;
  MESH_STATE(settings_, start_, last_tag_, journal_, seating_, requests_, loaded_, loader_,
             spaces_loaded_, restorer_, load_tag_, filler_, fill_tag_, deferred_, deferred_bytes_,
             parked_, parked_bytes_, writing_, written_, proposals_, questions_, question_bytes_,
             awaiting_hand_over_, fetches_, senders_, receiver_, published_, settle_queued_,
             alarms_, naming_, naming_user_, commit_times_)

 private:
  struct Proposal {
    Position position;
    Asker asker;
    Instant taken;

    MESH_STATE(position, asker, taken)
  };
  struct Question {
    Raft::ReadTicket ticket;
    Term term;
    bool stale;
    Payload body;
    Asker asker;
    Petitioner from;

    MESH_STATE(ticket, term, stale, body, asker, from)
  };
  struct Deferred {
    Payload payload;
    Asker asker;

    MESH_STATE(payload, asker)
  };
  /// With this write of the journal, the rows of the entries through `applied` are on disk.
  struct Milestone {
    std::uint64_t serial = 0;
    Index applied = 0;

    MESH_STATE(serial, applied)
  };

  // replica.cpp
  bool receive_own(const Payload& payload, Context& context);
  void on(const msg::ReplicaStart& start, Context& context);
  void on(const msg::ReplicaTimer& timer, Context& context);
  void on(const msg::Candidates& candidates, Context& context);
  void on(const msg::Persisted& persisted, Context& context);
  void on(const msg::PersistStalled& stalled, Context& context);
  void on(msg::SpanRows page, Context& context);
  void on(msg::SnapshotChunk chunk, Context& context);
  void on(const msg::SnapshotProgress& progress, Context& context);
  DiskHealth disk_health(Instant now) const;
  std::optional<std::string> disk_trouble(Instant now) const;
  void settle_soon(Context& context);
  void settle(Context& context);
  void perform_raft_effects(Context& context);
  void send_snapshots(Context& context);
  void publish(Context& context);
  void arm_timer(Context& context);

  // restoring.cpp
  void begin_loading(Context& context);
  bool restore_row(const msg::Row& row);
  void read_page(Context& context);
  void take_page(const msg::SpanRows& page, Context& context);
  void finish_loading(Context& context);
  void defer(const Payload& payload, Context& context);

  // recalling.cpp
  bool prepare(const Payload& message);
  bool prepare_entry(Index index, Index last);
  void recall(Context& context);
  void finish_recall(Context& context);
  void begin_filling(Context& context);
  void read_fill(Context& context);
  void take_fill(const msg::SpanRows& page, Context& context);

  // serving.cpp
  void serve(const Payload& payload, Context& context);
  void on(msg::Propose propose, Context& context);
  Result<Payload> admit(const Payload& command, const Petitioner& from) const;
  Result<> vet_removal(MemberId leaving) const;
  void on(msg::Read read, Context& context);
  void on(const msg::WatchLeadership& watch, Context& context);
  void on(const msg::ReplicaQuery& query, Context& context);
  void on(const msg::HandOver& request, Context& context);
  bool offer(const Payload& message, const Asker& asker, Context& context);
  void answer(const Question& question, Context& context);
  Index last_understood(Index through) const;
  void apply_committed(Context& context);
  Payload apply(const Entry& entry, Applying& applying);
  void answer_waiting(Context& context);

  std::vector<std::unique_ptr<Machine>> machines_;
  /// Which of them takes the rows of a space.
  std::map<msg::Space, Machine*> restorers_;
  std::unique_ptr<CommandRules> rules_;
  ConsensusSettings settings_;
  msg::ReplicaStart start_;
  /// The source of tags for reads, and of the names of transfers.
  std::uint64_t last_tag_ = 0;
  Journal journal_{0};
  std::unique_ptr<Raft> raft_;
  Seating seating_;
  RequestTable requests_;

  /// The machines hold the applied state. Not so at the start, nor just after a snapshot.
  bool loaded_ = false;
  /// It loads the state, and after that what the machines recall.
  Loader loader_;
  bool spaces_loaded_ = false;
  RaftRestorer restorer_;
  std::uint64_t load_tag_ = 0;
  /// It reads what the machines fill themselves from, beside that.
  Loader filler_;
  std::uint64_t fill_tag_ = 0;
  std::deque<Deferred> deferred_;
  std::uint64_t deferred_bytes_ = 0;
  /// Messages for a machine that has yet to recall what they need.
  std::deque<Deferred> parked_;
  std::uint64_t parked_bytes_ = 0;
  Milestone writing_;
  Index written_ = 0;

  std::deque<Proposal> proposals_;
  CommitTimes commit_times_;
  /// The last command that takes names, and for whom.
  Position naming_{};
  std::string naming_user_;
  std::deque<Question> questions_;
  std::uint64_t question_bytes_ = 0;
  std::vector<Asker> awaiting_hand_over_;

  /// By the tags of their reads.
  std::map<std::uint64_t, RaftFetch> fetches_;
  std::map<MemberId, SnapshotSender> senders_;
  SnapshotReceiver receiver_;

  std::optional<msg::Leadership> published_;
  bool settle_queued_ = false;
  /// When the timers that are set will fire.
  std::set<Instant> alarms_;
};

/// Appends the effects of a step that was taken in a context of its own.
void pass_effects(Context& from, Context& to);

}  // namespace mesh
