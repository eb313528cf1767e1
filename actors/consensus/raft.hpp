// Raft, with no I/O: it takes messages and the time, and returns what to write and to send.
#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <optional>
#include <set>
#include <vector>

#include "base/error.hpp"
#include "base/random.hpp"
#include "base/state.hpp"
#include "consensus/progress.hpp"
#include "consensus/raft_log.hpp"

namespace mesh {

enum class RaftRole : std::uint8_t { follower, pre_candidate, candidate, leader };

enum class DiskHealth : std::uint8_t {
  fine,
  /// Too much waits to be written or applied, or has waited for too long.
  behind,
  /// It refuses writes.
  failing
};

/// What a replica had on its disk when it started.
struct RaftState {
  msg::RaftBallot ballot;
  RaftLog log;
  Index applied = 0;

  MESH_STATE(ballot, log, applied)
};

/// One transaction, whose parts happen in this order. Transactions complete in order.
struct RaftWrite {
  std::uint64_t serial = 0;
  bool sync = false;
  std::optional<msg::RaftBallot> ballot;
  /// The snapshot that `restore` accepted replaces the state, and the whole log goes.
  bool install = false;
  /// Entries from `first` on go.
  bool truncate = false;
  Index first = 0;
  std::vector<Entry> entries;
  /// Entries through this one go.
  std::optional<Position> base;

  MESH_STATE(serial, sync, ballot, install, truncate, first, entries, base)
};

struct RaftMail {
  MemberId to;
  Payload payload;

  MESH_STATE(to, payload)
};

/// Entries to read from the disk and give to `fetched`.
struct RaftFetch {
  MemberId follower;
  Index first;
  Index last;

  MESH_STATE(follower, first, last)
};

/// The mail need not wait for the write: whatever must is kept back until `written`.
struct RaftEffects {
  std::optional<RaftWrite> write;
  std::vector<RaftMail> mail;
  std::vector<RaftFetch> fetches;

  MESH_STATE(write, mail, fetches)
};

/// Call `set_time` before each batch of inputs, `take_effects` after it, and `tick` at `deadline`.
class Raft {
 public:
  Raft(MemberId self, RaftState state, const ConsensusSettings& settings, std::uint64_t seed,
       Instant now);

  /// Makes an empty replica the only voter. Does nothing to one that has state.
  void found();

  void set_time(Instant now) { now_ = now; }
  void set_disk(DiskHealth health);
  std::optional<Instant> deadline() const;
  void tick();
  /// False if it is not a sound Raft message.
  bool receive(MemberId from, const Payload& message);
  RaftEffects take_effects();

  void written(std::uint64_t serial);
  /// With no entries if the read failed.
  void fetched(MemberId follower, Index first, const std::vector<Entry>& entries);
  /// The state through `index` is with the disk, or on its way there ahead of any later write.
  void set_applied(Index index);

  /// Hints from the failure detector. They only ever change when elections are held.
  void member_lost(MemberId member);
  void member_returned(MemberId member);

  /// For a leader that is not handing over.
  Result<Index> propose(Entry entry);
  /// For a leader. A read may be served once `may_read` accepts its ticket.
  struct ReadTicket {
    std::uint64_t round;
    Index index;

    MESH_STATE(round, index)
  };
  ReadTicket begin_read();
  bool may_read(const ReadTicket& ticket) const;

  /// False if there is nobody to take over.
  bool hand_over();
  bool handing_over() const { return hand_over_.has_value(); }

  /// After this term's first commit, and after the last change's.
  bool may_change_seats() const;
  /// False unless that holds and at most one voter comes or goes.
  bool change_seats(const Seats& seats);
  /// For a leader: the member answers; and also has nearly all of the log.
  bool is_live(MemberId member) const;
  bool is_caught_up(MemberId member) const;
  /// For a leader: since when the disk of a member, which may be this one, has not been fine.
  std::optional<Instant> busy_since(MemberId member) const;

  /// For a leader, which keeps asking for a snapshot until the follower has one or this is called.
  void snapshot_ended(MemberId follower);
  /// Takes a snapshot's chunk as a word from the leader. False if its term is over.
  bool hear_leader(MemberId from, Term term);
  /// True if the next write installs the snapshot; false if the log already leads to that state.
  bool restore(Position position, Seats seats);

  MemberId self() const { return self_; }
  RaftRole role() const { return role_; }
  bool leads() const { return role_ == RaftRole::leader; }
  /// It leads, and has applied everything that earlier leaders committed.
  bool ready() const { return leads() && applied_ >= term_start_; }
  Term term() const { return ballot_.term; }
  MemberId leader() const { return leader_; }
  Index commit() const { return commit_; }
  Index applied() const { return applied_; }
  /// The log is on this replica's disk up to here.
  Index durable() const { return durable_; }
  const RaftLog& log() const { return log_; }
  /// It is a voter or a standby, as far as it knows.
  bool seated() const { return !unseated_ && is_seated(log_.seats(), self_); }
  /// Empty unless it leads.
  const std::map<MemberId, Progress>& followers() const { return followers_; }

  MESH_STATE(self_, settings_, random_, now_, disk_, busy_since_, effects_, ballot_, log_, role_,
             leader_, commit_, applied_, everywhere_, unseated_, next_write_, handed_to_disk_,
             durable_, pending_writes_, written_serial_, ballot_serial_, held_mail_, election_at_,
             hurry_until_, leader_heard_, votes_, failed_campaigns_, agreed_, leader_round_,
             owes_answer_, followers_, term_start_, led_since_, heartbeat_at_, commit_notice_at_,
             round_, round_wanted_, hand_over_)

 private:
  struct PendingWrite {
    std::uint64_t serial;
    /// What `durable_` becomes. A truncation lowers it, as the entries written are then others.
    Index last;

    MESH_STATE(serial, last)
  };
  struct HeldMail {
    std::uint64_t serial;
    Payload payload;

    MESH_STATE(serial, payload)
  };
  struct HandOver {
    MemberId successor;
    Instant until;

    MESH_STATE(successor, until)
  };

  // raft.cpp
  void send(MemberId to, Payload payload);
  void send_once_ballot_is_durable(MemberId to, Payload payload);
  void set_ballot(Term term, MemberId vote);
  bool ballot_is_durable() const { return ballot_serial_ <= written_serial_; }
  void follow(Term term, MemberId leader);
  void discard_after(Index index);
  void trim();
  std::optional<RaftWrite> take_write();

  // election.cpp
  bool may_campaign() const;
  void reset_election_timer();
  void hurry(MemberId without);
  void on_election_timeout();
  void campaign(bool pre);
  void count_vote(MemberId voter);
  void lead();
  void on(MemberId from, const msg::RaftVote& request);
  void on_pre_vote(MemberId from, Term term, bool up_to_date);
  void on(MemberId from, const msg::RaftVoted& answer);
  void on(MemberId from, const msg::RaftTakeOver& order);

  // following.cpp
  void on(MemberId from, msg::RaftAppend append);
  bool take_entries(Index previous, std::vector<msg::RaftEntry> entries);
  void refuse(const msg::RaftAppend& append);
  void acknowledge();

  // replication.cpp
  void on(MemberId from, const msg::RaftAppended& answer);
  void on_refusal(Progress& follower, const msg::RaftAppended& answer);
  void on_heartbeat();
  void replicate();
  void stream(MemberId member, Progress& follower);
  void send_append(MemberId member, Progress& follower, const std::vector<Entry>& entries);
  void advance_commit();
  /// The highest value that a majority of voters have reached.
  std::uint64_t quorum_value(std::uint64_t own, std::uint64_t Progress::*field) const;

  // configuration.cpp
  void track_followers();
  MemberId best_successor() const;
  void urge_successor();
  void leave_if_removed();
  void on(MemberId from, const msg::RaftSeatQuery& query);
  void on(MemberId from, const msg::RaftUnseated& notice);

  MemberId self_;
  ConsensusSettings settings_;
  Random random_;
  Instant now_;
  DiskHealth disk_ = DiskHealth::fine;
  std::optional<Instant> busy_since_;
  RaftEffects effects_;

  msg::RaftBallot ballot_;
  RaftLog log_;
  RaftRole role_ = RaftRole::follower;
  MemberId leader_ = MemberId::none;
  Index commit_;
  Index applied_;
  Index everywhere_ = 0;
  bool unseated_ = false;

  /// The next write, but for its entries, which are those after `handed_to_disk_`.
  RaftWrite next_write_{.serial = 1};
  Index handed_to_disk_;
  Index durable_;
  std::deque<PendingWrite> pending_writes_;
  std::uint64_t written_serial_ = 0;
  std::uint64_t ballot_serial_ = 0;
  /// Only the latest for each member matters.
  std::map<MemberId, HeldMail> held_mail_;

  Instant election_at_;
  Instant hurry_until_;
  Instant leader_heard_;
  std::set<MemberId> votes_;
  /// Elections in a row that this replica began and nobody won.
  unsigned failed_campaigns_ = 0;

  /// As a follower: the log is this term's leader's up to here.
  Index agreed_;
  std::uint64_t leader_round_ = 0;
  bool owes_answer_ = false;

  std::map<MemberId, Progress> followers_;
  Index term_start_ = 0;
  Instant led_since_;
  Instant heartbeat_at_;
  std::optional<Instant> commit_notice_at_;
  std::uint64_t round_ = 0;
  bool round_wanted_ = false;
  std::optional<HandOver> hand_over_;
};

}  // namespace mesh
