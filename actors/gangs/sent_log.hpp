// What a rank has sent. It gets each lane to its receiver, and keeps it until a checkpoint of that
// receiver covers it.
#pragma once

#include <map>
#include <vector>

#include "gangs/byte_queue.hpp"
#include "gangs/rank_lane.hpp"

namespace mesh {

/// Bytes that a sender keeps.
struct KeptBytes {
  std::uint64_t untaken = 0;
  std::uint64_t taken = 0;
  /// Of those that are taken, the ones that no save of their receiver has seen.
  std::uint64_t unsaved = 0;

  MESH_STATE(untaken, taken, unsaved)
};

class SentLog {
 public:
  SentLog() = default;
  explicit SentLog(TrafficBounds bounds) : bounds_(bounds) {}

  /// Keeps the message, and returns its end. It leaves only once that is released.
  std::uint64_t add(RankLane name, ByteView message, const RankSeat& seat);
  void release(RankLane name, std::uint64_t end, const RankSeat& seat, Context& context);
  /// Nothing more will be added or released.
  void finish() { finished_ = true; }
  /// What is sent from now on says that this seal has been made.
  void stamp(std::uint64_t seal) { seal_ = seal; }

  void on(RankLane name, const msg::RankReceipt& receipt, const RankSeat& seat, Context& context);
  /// Sends each new incarnation all that its checkpoint may lack.
  void follow_orders(const RankSeat& seat, Context& context);
  /// Repeats what has gone unanswered. Due while it is busy.
  void tick(const RankSeat& seat, Context& context);
  bool is_busy() const { return busy_; }

  const KeptBytes& kept() const { return kept_; }
  /// How much more the process may send.
  std::uint64_t room() const;
  /// The ranks whose checkpoints would halve the log, if it is at its bound.
  std::vector<std::uint32_t> debtors() const;
  /// The rank for which it keeps the most of that sort.
  std::uint32_t heaviest(std::uint64_t KeptBytes::*sort) const;
  /// Whether all that may be sent has arrived.
  bool is_drained() const;
  std::uint64_t balance(const RankSeat& seat) const;

  std::vector<msg::SavedLane> save() const;
  /// While it is held, `bytes_of` keeps all that it had, whatever is covered meanwhile.
  void hold(bool held);
  const ByteQueue& bytes_of(RankLane name) const { return lanes_.at(name).bytes; }
  /// `follow_orders` then sends it.
  void restore(const msg::SavedLane& saved, ByteQueue bytes);

  MESH_STATE(bounds_, lanes_, kept_, seal_, finished_, busy_)

 private:
  /// What is known of one incarnation of a receiver. After a restart of the sender, any of its
  /// offsets may lie beyond what the process has sent so far.
  struct LaneReader {
    std::uint64_t incarnation = 0;
    std::uint64_t sent = 0;
    std::uint64_t arrived = 0;
    std::uint64_t taken = 0;
    std::uint64_t saved = 0;
    std::uint64_t limit = 0;
    std::uint64_t pressed = 0;
    std::uint32_t silent_ticks = 0;
    std::uint32_t resends = 0;

    MESH_STATE(incarnation, sent, arrived, taken, saved, limit, pressed, silent_ticks, resends)
  };

  struct OutLane {
    ByteQueue bytes;
    std::uint32_t sum = 0;
    std::uint64_t released = 0;
    std::uint64_t covered = 0;
    LaneReader reader;
    /// Its part of the whole.
    KeptBytes kept;

    bool awaits_answer() const;

    MESH_STATE(bytes, sum, released, covered, reader, kept)
  };

  OutLane& lane_named(RankLane name, const RankSeat& seat);
  void meet(OutLane& lane, std::uint64_t incarnation);
  void trim_and_count(OutLane& lane);
  /// Says whether it sent anything.
  bool pump(RankLane name, OutLane& lane, const RankSeat& seat, Context& context) const;
  void press(RankLane name, OutLane& lane, const RankSeat& seat, Context& context) const;
  msg::RankPacket empty_packet(RankLane name, const OutLane& lane, const RankSeat& seat) const;

  TrafficBounds bounds_;
  std::map<RankLane, OutLane> lanes_;
  KeptBytes kept_;
  std::uint64_t seal_ = 0;
  bool finished_ = false;
  /// Some lane may await an answer.
  bool busy_ = false;
};

}  // namespace mesh
