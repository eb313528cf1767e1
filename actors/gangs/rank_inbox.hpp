// What has arrived for a rank and is not taken yet. Each lane has its own room, so no sender can
// crowd out the message that the process waits for.
#pragma once

#include <map>
#include <optional>
#include <set>
#include <vector>

#include "gangs/byte_queue.hpp"
#include "gangs/rank_lane.hpp"
#include "schema/rank_process.hpp"

namespace mesh {

class RankInbox {
 public:
  RankInbox() = default;
  explicit RankInbox(std::uint64_t window) : window_(window) {}

  void on(RankLane name, const msg::RankPacket& packet, const RankSeat& seat, Context& context);
  /// Drops what an earlier incarnation has sent and the process has not taken. The next one sends
  /// that again, so no message is made of two incarnations' bytes.
  void follow_orders(const RankSeat& seat);
  void ask_again(RankLane name, const RankSeat& seat, Context& context);
  /// Has a sender that has finished say so.
  void say_waiting(RankLane name, const RankSeat& seat, Context& context);
  void send_owed_receipts(const RankSeat& seat, Context& context);
  void send_all_receipts(const RankSeat& seat, Context& context);
  bool owes_receipts() const { return !owed_.empty(); }

  /// The lane's next message, if it is whole. Otherwise it is given the room that it needs.
  std::optional<msg::RankDelivered> take(RankLane name, const RankSeat& seat, Context& context);
  /// The same of the program's own lanes, which take turns.
  std::optional<msg::RankDelivered> take_any(const RankSeat& seat, Context& context);

  /// Whether its sender has finished, and all of it is taken.
  bool is_exhausted(RankLane name) const;
  /// A rank that has not repeated, in a replay, what was taken from it before.
  std::optional<std::uint32_t> diverged() const { return diverged_; }
  /// Whether a sender needs a save that has not been made.
  bool is_pressed() const { return pressed_; }
  std::uint64_t balance(const RankSeat& seat) const;

  /// One save at a time, until it is settled.
  std::vector<msg::SavedLane> save(const RankSeat& seat, Context& context);
  void settle_save(bool committed, const RankSeat& seat, Context& context);
  void restore(const msg::SavedLane& saved);

  MESH_STATE(window_, lanes_, owed_, stocked_, turn_, favoured_, diverged_, pressed_)

 private:
  struct InLane {
    /// From what is taken to what has arrived.
    ByteQueue bytes;
    /// Of all that is taken.
    std::uint32_t sum = 0;
    std::uint64_t saved = 0;
    std::uint64_t covered = 0;

    /// The rest concerns this incarnation of the sender.
    std::uint64_t incarnation = 0;
    std::uint64_t limit = 0;
    /// By offset: packets that have overtaken others, on the other connection.
    std::map<std::uint64_t, Bytes> early;
    std::uint64_t early_bytes = 0;
    std::uint64_t told_arrived = 0;
    std::uint64_t told_limit = 0;
    std::optional<std::uint64_t> last;

    /// Appends what is new, and says whether there was any.
    bool add(std::uint64_t offset, ByteView more);

    MESH_STATE(bytes, sum, saved, covered, incarnation, limit, early, early_bytes, told_arrived,
               told_limit, last)
  };

  InLane& lane_named(RankLane name, const RankSeat& seat);
  void meet(RankLane name, InLane& lane, std::uint64_t incarnation);
  /// The end of the lane's next message, once that is known and its head is sound.
  std::optional<std::uint64_t> next_end(RankLane name, const InLane& lane);
  /// Sends a receipt if the sender may be waiting for it, and otherwise owes one.
  void acknowledge(RankLane name, InLane& lane, const RankSeat& seat, Context& context);
  void tell(RankLane name, InLane& lane, const RankSeat& seat, Context& context,
            msg::RankReceipt receipt = {});

  std::uint64_t window_ = 0;
  std::map<RankLane, InLane> lanes_;
  std::set<RankLane> owed_;
  /// The program's own lanes that hold any bytes, and the last that had its turn.
  std::set<RankLane> stocked_;
  RankLane turn_{};
  /// The one lane that has been given room for a large message on behalf of any source.
  std::optional<RankLane> favoured_;
  std::optional<std::uint32_t> diverged_;
  bool pressed_ = false;
};

}  // namespace mesh
