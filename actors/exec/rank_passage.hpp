// What passes between a rank's actor and its process during one life. It holds the actor's mail
// until the process wants it, and checks and counts what the process sends.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/payload.hpp"
#include "schema/rank_process.hpp"

namespace mesh {

/// What a process may print before its first RankPrintRoom.
constexpr std::uint64_t first_print_room_bytes = std::uint64_t{256} << 10U;
/// Of one RankPrinted or RankPmi.
constexpr std::size_t max_rank_piece_bytes = std::size_t{64} << 10U;
/// A command's PMI_FD is not read while this much of it has had no answer.
constexpr std::uint64_t max_unanswered_pmi_bytes = std::uint64_t{64} << 10U;

class RankPassage {
 public:
  RankPassage(msg::RankBegin begin, bool program, std::string spool_prefix);

  static bool is_for_process(const Payload& payload);

  /// Whether a process has asked for the life, and so gets its mail at once.
  bool begun() const { return serial_.has_value(); }
  const std::string& checkpoint() const { return begin_.checkpoint; }
  const std::optional<msg::RankFail>& failure() const { return failure_; }
  /// Whether the process has sent far more than it had room for, and is not to be read.
  bool overdrawn() const;

  /// Takes note of mail for the process, and keeps it unless the life has begun.
  void post(const Payload& payload);
  /// The RankBegin, and the mail that has followed it. `serial` is that of the life's batch.
  std::vector<Payload> begin(std::uint64_t serial);
  /// What to tell the rank's actor. Nothing if a sound process would never have sent this.
  std::optional<Payload> admit(const Payload& frame);
  /// Removes a checkpoint that the process has not handed over.
  void remove_draft() const;

 private:
  bool check(const msg::RankPrinted& printed);
  bool check(const msg::RankInputTaken& taken);
  bool check(const msg::RankPmi& pmi);
  bool check(msg::RankMark& mark);
  bool check(const msg::RankSend& send);
  bool check(const msg::RankSendWaits& waits);
  bool check(const msg::RankReceive& receive);
  bool check(const msg::RankAtRest& at_rest);
  bool check(const msg::RankTraffic& traffic);
  bool check(msg::RankSaved& saved);
  bool check(msg::RankUnrestorable& unrestorable);
  /// Replaces what the process has said of its next spool file by the truth.
  bool take_file(std::string& path, std::uint64_t& bytes);

  msg::RankBegin begin_;
  bool program_;
  std::string spool_prefix_;
  std::optional<std::uint64_t> serial_;
  /// The senders of input and of messages wait for the process, and so these are few.
  std::vector<Payload> held_;
  std::optional<msg::RankFail> failure_;

  std::uint64_t printed_bytes_ = 0;
  std::uint64_t print_room_ = first_print_room_bytes;
  std::uint64_t sent_bytes_ = 0;
  std::uint64_t send_room_ = 0;
  /// What it had sent when a send last waited.
  std::optional<std::uint64_t> waited_at_;
  std::uint64_t unanswered_pmi_bytes_ = 0;
  std::uint64_t input_bytes_ = 0;
  msg::RankInputTaken input_taken_;
  std::uint64_t files_ = 0;
  std::uint64_t saves_wanted_ = 0;
  std::uint64_t saves_begun_ = 0;
  bool marking_ = false;
  bool receiving_ = false;
  /// A checkpoint's own traffic, or the news that it is damaged, may still come.
  bool restoring_;
};

}  // namespace mesh
