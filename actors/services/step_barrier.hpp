// One rank's side of the barrier of a lockstep group. After each step every rank sends one mail to
// every other, and the barrier is passed by whoever has them all. All ranks read the same mails, so
// they agree on what happens at a barrier without another word.
#pragma once

#include <map>
#include <optional>

#include "base/actor.hpp"
#include "base/error.hpp"
#include "schema/lockstep.hpp"

namespace mesh {

class StepBarrier {
 public:
  /// What follows the barrier that the rank is at: `store` is a checkpoint, and then a step.
  enum class Next : std::uint8_t { wait, step, store, halt };
  /// What a rank says of the barrier after a step.
  struct Vote {
    bool store = false;
    bool halt = false;
  };

  void take_seat(msg::LockstepSeat seat);
  /// Tells the others that it is ready for the first step, once. They may then take theirs.
  void join(Context& context);

  /// Both drop what is from another epoch, or from a member that does not have that rank.
  void take(msg::StepMail mail, MemberId sender);
  void answer(const msg::StepAsk& ask, Context& context);

  Next next() const;
  /// Passes the barrier.
  msg::RunnerStep begin_step();
  /// Fails if that is not the step that was begun, or it has sent more than a step may.
  Result<> end_step(msg::RunnerStepped stepped, Vote vote, Context& context);
  /// Asks for the mails that are overdue, and says when that is next to be done.
  Instant ask_again(Context& context);

  /// What the next step is to get, which is stored with the view.
  std::vector<msg::StepMessage> inbox() const;
  void restore(std::vector<msg::StepMessage> inbox) { restored_ = std::move(inbox); }

  bool seated() const { return !seat_.peers.empty(); }
  bool joined() const { return joined_; }
  /// Every rank has joined.
  bool begun() const { return stepping_ || steps_ > seat_.steps || next() != Next::wait; }
  bool stepping() const { return stepping_; }
  std::uint64_t steps() const { return steps_; }
  bool halt_is_asked() const;
  /// A rank whose mail is long overdue.
  std::optional<std::uint32_t> awaited(Instant now) const;

  MESH_STATE(seat_, steps_, joined_, stepping_, restored_, heard_, sent_, waits_since_, ask_at_,
             asks_)

 private:
  /// A count of steps, and the rank at the other end.
  using Slot = std::pair<std::uint64_t, std::uint32_t>;

  struct SentStepMail {
    msg::StepMail mail;
    /// How long the mails of its barrier may be on their way, and when it has surely arrived.
    Duration passage{};
    Instant again_at;

    MESH_STATE(mail, passage, again_at)
  };

  std::uint32_t size() const { return static_cast<std::uint32_t>(seat_.peers.size()); }
  bool is_peer(std::uint64_t epoch, std::uint32_t rank, MemberId sender) const;
  Address address_of(std::uint32_t rank) const;
  bool is_waiting() const { return joined_ && !stepping_ && next() == Next::wait; }
  /// One mail for each rank.
  void arrive(std::vector<msg::StepMail> mails, Vote vote, Context& context);
  /// Copies of a large mail would hold up the next barrier's, which would be asked for in turn.
  void send_unless_on_its_way(Slot slot, Context& context);

  msg::LockstepSeat seat_;
  std::uint64_t steps_ = 0;
  bool joined_ = false;
  bool stepping_ = false;
  std::vector<msg::StepMessage> restored_;
  /// No rank is more than a step ahead of another, so each holds the mails of two barriers.
  std::map<Slot, msg::StepMail> heard_;
  std::map<Slot, SentStepMail> sent_;
  Instant waits_since_;
  Instant ask_at_;
  unsigned asks_ = 0;
};

}  // namespace mesh
