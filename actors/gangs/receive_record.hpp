// The order of a rank's receives from any source: the one thing that a replay could not repeat by
// itself. It recalls what earlier incarnations chose, and gets its own choices logged.
#pragma once

#include <cstdint>
#include <optional>

#include "gangs/seat.hpp"
#include "schema/replay.hpp"

namespace mesh {

class ReceiveRecord {
 public:
  /// Asks for what its predecessors have logged.
  void begin(const RankSeat& seat, Context& context);
  /// Says how many such receives its checkpoint has behind it, or 0 if it has none.
  void restore(std::uint64_t count);
  /// A process that has finished with no such receive can have had none before.
  void finish();

  /// Whether it knows what to replay. Until then there can be no receive from any source.
  bool is_recalled() const { return restored_ && recall_.id() == 0 && !lapsed_; }
  /// What it has to replay is not to be had.
  bool has_lapsed() const { return lapsed_; }
  void want_log() { wants_log_ = true; }

  /// The rank that the next receive must take from.
  std::optional<std::uint32_t> forced() const;
  void note(std::uint32_t source);
  /// How many receives there have been, and how many of them any later incarnation would repeat.
  std::uint64_t count() const { return count_; }
  std::uint64_t safe() const { return safe_; }
  /// Those since its last committed checkpoint, and any that it has yet to replay.
  const msg::ReceiveOrder& order() const { return order_; }
  /// A checkpoint with that many behind it is committed.
  void cover(std::uint64_t count);

  void on(const msg::ReceivesRecalled& recalled, const Context& context);
  void on(const msg::ReceivesLogged& logged, const Context& context);
  void follow_orders(const RankSeat& seat);
  /// Sends the logger what it lacks. One request at a time, so a busy rank's come in batches.
  void advance(const RankSeat& seat, Context& context);
  void tick(const RankSeat& seat, Context& context);
  /// Asks an idle log whether it is still there. A logger that has started again has forgotten it,
  /// which a rank that receives nothing would otherwise learn only when it is too late.
  void probe(const RankSeat& seat, Context& context) const;
  bool awaits_answer() const { return recall_.id() != 0 || log_.asked; }
  void report(msg::RankCheckin& checkin) const;

  MESH_STATE(order_, count_, safe_, restored_, lapsed_, wants_log_, recall_, log_, silent_ticks_)

 private:
  struct OwnLog {
    msg::LogPlace place;
    std::uint64_t session = 0;
    /// Set once the logger has taken anything: how far it has them.
    std::optional<std::uint64_t> end;
    bool asked = false;
    bool lost = false;
    /// The gang's record names it as the one to recall from.
    bool counts = false;

    MESH_STATE(place, session, end, asked, lost, counts)
  };

  std::uint64_t end() const { return order_.first + order_.sources.size(); }
  void start_replay();
  void ask_to_recall(const RankSeat& seat, Context& context) const;
  void ask_to_log(const RankSeat& seat, Context& context) const;

  msg::ReceiveOrder order_;
  std::uint64_t count_ = 0;
  std::uint64_t safe_ = 0;
  bool restored_ = false;
  bool lapsed_ = false;
  bool wants_log_ = false;
  /// Its id is 0 unless an answer is awaited.
  msg::LogPlace recall_;
  OwnLog log_;
  std::uint32_t silent_ticks_ = 0;
};

/// Drops those before `first`. If it has none from there on, it goes on empty from there.
void drop_receives_before(msg::ReceiveOrder& order, std::uint64_t first);

}  // namespace mesh
