// The part of a rank's actor that answers what its process asks on PMI_FD.
#pragma once

#include <map>
#include <string>

#include "gangs/pmi_hub.hpp"
#include "schema/rank_process.hpp"

namespace mesh {

/// Only barriers, and gets that miss its copy of the key-value space, go to the hub. A gang whose
/// ranks never use PMI_FD causes no mail and no timer.
class PmiPort {
 public:
  /// The seat has the launch of a new process.
  void begin(const RankSeat& seat, Context& context);
  /// False for mail that is not its own.
  bool receive(const RankSeat& seat, const Payload& payload, Context& context);
  /// The process has exited by itself. A success becomes a failure if it left PMI unfinished.
  void judge(msg::Run& result);
  /// The process has ended, with or without a result.
  void end();

  MESH_STATE(phase_, wait_, unread_, passed_, puts_, put_bytes_, wanted_, known_, known_bytes_,
             knows_all_, failure_, repeats_, hub_)

 private:
  enum class Phase : std::uint8_t { ended, outside, initialized, failed, left };
  enum class Wait : std::uint8_t { none, barrier, value };

  void on(const RankSeat& seat, const msg::RankPmi& sent, Context& context);
  void on(const RankSeat& seat, const msg::PmiRelease& release, Context& context);
  void on(const RankSeat& seat, const msg::PmiFound& found, Context& context);
  void on(const RankSeat& seat, const msg::PmiBroken& broken, Context& context);
  void on(const RankSeat& seat, const msg::PmiMissed& missed, Context& context) const;
  bool on_tick(const RankSeat& seat, std::uint64_t serial, Context& context);

  bool is_serving() const { return phase_ == Phase::outside || phase_ == Phase::initialized; }
  /// Sends `answers`, and those to the lines that have come, up to one that has to wait.
  void serve(const RankSeat& seat, std::string answers, Context& context);
  /// These give nothing if the answer has to wait, or the rank has failed.
  std::string answer(const RankSeat& seat, PmiRequest request, Context& context);
  std::string put(const RankSeat& seat, PmiRequest request, Context& context);
  std::string get(const RankSeat& seat, const std::string& key, Context& context);

  void await(const RankSeat& seat, Wait wait, Context& context);
  void ask_hub(const RankSeat& seat, Context& context) const;
  void learn(const std::vector<msg::PmiPair>& pairs);
  void forget();
  void fail(const RankSeat& seat, msg::RankFail failure, Context& context);

  Phase phase_ = Phase::ended;
  Wait wait_ = Wait::none;
  std::string unread_;
  std::uint64_t passed_ = 0;
  /// Since the last barrier.
  std::map<std::string, std::string> puts_;
  std::uint64_t put_bytes_ = 0;
  std::string wanted_;
  /// Pairs as they stood at the last barrier.
  std::map<std::string, std::string> known_;
  std::uint64_t known_bytes_ = 0;
  bool knows_all_ = true;
  msg::RankFail failure_;
  PmiRepeats repeats_;
  /// Used only by rank 0.
  PmiHub hub_;
};

}  // namespace mesh
