// The soak's service: a counter that is called all the time, and is moved as a member is killed.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "benchmark.hpp"
#include "trial.hpp"

namespace mesh::bench {

/// Each check throws if it fails.
class SoakCounter {
 public:
  /// It runs on any member but `spared`, and first on `home`.
  SoakCounter(Fleet& fleet, const std::string& spared, const std::string& home);

  std::string home();
  /// Returns once it is there, and nothing of it is anywhere else.
  void place(const std::string& member);
  /// After this, no loss may undo a call that had been answered before it.
  void await_checkpoint();

  void begin_move(const std::string& target);
  /// Until the move is committed and its target has begun to load the program.
  void await_flight();
  /// Waits for the move's end, and checks it against who was killed.
  void end_move(const std::string& victim);
  /// Checks the answers since the last round, once the victim is back.
  void check_round();

  Rows finish();

 private:
  test::Json row();
  bool holds_view(const std::string& member);
  void await_one_copy();
  /// Checks the answers that have come, and returns the last.
  std::int64_t take_answers();

  Fleet& fleet_;
  Words deploy_;
  std::optional<test::Process> caller_;
  std::size_t taken_bytes_ = 0;
  std::int64_t total_ = 0;
  std::int64_t saved_total_ = 0;

  std::optional<test::Process> move_;
  std::string source_;
  std::string target_;
  std::int64_t moves_before_ = 0;
  /// Its member was killed in this round.
  bool lost_ = false;
  /// So its answers may go back to a checkpoint, once.
  bool may_go_back_ = false;

  std::int64_t calls_ = 0;
  int lost_targets_ = 0;
  int lost_sources_ = 0;
  int hand_overs_before_loss_ = 0;
};

}  // namespace mesh::bench
