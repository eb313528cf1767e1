// Real workers for a program's ranks, with the test in the place of their actors.
#pragma once

#include <deque>

#include "bench.hpp"
#include "schema/rank_process.hpp"

namespace mesh::test {

class ProgramRankBench : public WorkerBench {
 public:
  /// All that one life has said.
  struct Life {
    std::string out;
    std::string err;
    std::deque<msg::RankSend> sends;
    /// Since the last send.
    int send_waits = 0;
    std::optional<msg::RankReceive> receive;
    bool at_rest = false;
    std::optional<msg::RankSaved> saved;
    std::string traffic;
    bool has_traffic = false;
    std::string unrestorable;
    std::optional<std::int64_t> value;
    msg::Note note;
    bool lost = false;
    bool ended = false;
  };

  /// Runs that trick of rank_tricks.so, as rank 0 of 2, unless a test says otherwise.
  explicit ProgramRankBench(const std::string& trick, std::int64_t op = 0);

  msg::RankBegin begin{.ranks = 2};
  std::uint64_t send_room = UINT64_MAX;
  Life life;

  void begin_life();
  void hear_until(const std::function<bool()>& condition);
  void await_out(std::string_view text);
  /// Which the trick prints first.
  pid_t await_pid();
  /// Answers the next receive with a message of one piece.
  void deliver(std::string_view message, std::uint32_t from = 0);
  /// Goes through a save that has been asked for.
  msg::RankSaved save(std::string_view traffic, bool stay = false);
  const Life& await_ending();
  const Life& live();
  const Life& abort();

 private:
  void hear(const Payload& mail);
};

/// Runs every rank to its end, or until all that are left wait for messages that cannot come.
std::vector<ProgramRankBench::Life> run_gang(const std::string& program, std::uint32_t ranks,
                                             const std::string& setup, std::int64_t op = 0);

}  // namespace mesh::test
