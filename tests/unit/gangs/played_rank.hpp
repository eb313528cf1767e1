// A worker whose process is a program's rank that follows a list of acts.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/actor.hpp"
#include "schema/exec.hpp"
#include "schema/rank_process.hpp"

namespace mesh::test {

struct Act {
  enum class Sort : std::uint8_t { send, receive, print, compute, safe_point };
  static constexpr int any = -1;
  /// The rank that it has last received from.
  static constexpr int back = -2;

  Sort sort = Sort::safe_point;
  int peer = 0;
  bool collective = false;
  /// A message's bytes beyond its number, or the milliseconds of a computation.
  std::uint64_t size = 0;
};

/// All that a rank has done. Each message and each line follows from all that it has received.
struct PlayedView {
  std::size_t next = 0;
  std::uint64_t chain = 0;
  int last_source = 0;
  /// By lane: a digest of its messages.
  std::map<std::pair<int, bool>, std::uint64_t> sent;
  std::map<std::pair<int, bool>, std::uint64_t> received;
  std::string printed;
};

struct PlayedCheckpoint {
  PlayedView view;
  std::vector<Bytes> traffic;
};

/// What all ranks of a play share.
struct Playbook {
  /// By rank.
  std::vector<std::vector<Act>> acts;
  /// Each process then sends something of its own.
  bool is_erratic = false;
  std::map<std::string, PlayedCheckpoint> files;
  /// By incarnation: where it began, and its view once it has finished.
  std::map<std::uint64_t, std::size_t> began_at;
  std::map<std::uint64_t, PlayedView> finished;
  /// How many messages have been sent, again or not.
  std::uint64_t sends = 0;
};

class PlayedRank final : public Actor {
 public:
  explicit PlayedRank(Playbook& book) : book_(book) {}

  void receive(const Envelope& mail, Context& context) override;
  /// As kill -9 does.
  void crash(Context& context) { end({}, context); }

 private:
  struct Process {
    msg::RankBegin begin;
    PlayedView view;
    std::uint64_t sent_bytes = 0;
    std::uint64_t room = 0;
    bool told_waiting = false;
    /// For a message, for the end of a computation, or for its traffic.
    bool waits = false;
    bool save_wanted = false;
    std::vector<Bytes> traffic;
  };

  void on(const msg::RankBegin& begin, Context& context);
  void on(const msg::WorkerAbort& abort, Context& context);
  void on(const msg::RankFail& fail, Context& context);
  void on(const msg::RankSendRoom& room, Context& context);
  void on(const msg::RankDelivered& message, Context& context);
  void on(const msg::RankSaveWanted& wanted, Context& context);
  void on(const msg::RankTraffic& piece, Context& context);
  void on(const msg::Tick& tick, Context& context);
  /// Says whether it is done with the act.
  bool perform(const Act& act, Context& context);
  bool send(const Act& act, Context& context);
  void end(std::vector<msg::Run> runs, Context& context);

  Playbook& book_;
  Address actor_;
  std::optional<Process> process_;
};

// Programs. Each round of each rank ends at a safe point.

/// Each rank exchanges messages with its neighbours, and all meet rank 0 in a collective.
std::vector<std::vector<Act>> ring(int ranks, int rounds, std::uint64_t bytes = 100);
/// Rank 0 answers whoever comes first.
std::vector<std::vector<Act>> farm(int ranks, int rounds);
/// Each sends to all, itself too, and receives from any.
std::vector<std::vector<Act>> gossip(int ranks, int rounds, std::uint64_t bytes = 10);

}  // namespace mesh::test
