// The part of a gang's actor that commits its ranks' output, holds them back for a slow follower,
// and passes input and signals to them. All that must outlast it is in the stream book.
#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <map>
#include <optional>
#include <set>
#include <vector>

#include "base/actor.hpp"
#include "base/state.hpp"
#include "fleet/serials.hpp"
#include "schema/gang_book.hpp"
#include "schema/gang_streams.hpp"

namespace mesh {

class GangStreams {
 public:
  /// `opening` is as in JobRecord. The follower of a job is not that of its retries.
  void on_job(JobId job, const msg::JobSpec& spec, std::uint32_t opening, Context& context);
  /// The committed record, when it is first known and at each change. Until then ranks wait.
  void on_record(const msg::GangRecord& record, Context& context);

  /// Says whether the mail was its own. It uses the tags that have their highest bit set.
  bool receive(const Envelope& mail, Context& context);

  MESH_STATE(job_, has_input_, follower_, launch_, running_, places_, known_, serials_, proposal_,
             waiting_, waiting_bytes_, proposed_, busy_, paid_until_, pace_set_, end_, read_,
             abandoned_, silence_, watch_set_, held_, feeder_, closed_launch_, cut_launch_,
             signals_, repeat_set_)

 private:
  struct Place {
    Address seat;
    std::uint64_t incarnation = 0;
    /// The serial of the last signal that it is known to have had.
    std::uint64_t signalled = 0;

    MESH_STATE(seat, incarnation, signalled)
  };

  /// Whom to tell that a message is committed.
  struct Receipt {
    Address sender;
    std::uint32_t rank = 0;
    std::uint64_t incarnation = 0;
    std::uint64_t serial = 0;

    MESH_STATE(sender, rank, incarnation, serial)
  };

  struct Waiting {
    /// An event has none.
    std::optional<Receipt> receipt;
    std::vector<msg::OutputPiece> pieces;
    std::size_t bytes = 0;

    MESH_STATE(receipt, pieces, bytes)
  };

  /// The follower's request that rank 0 has yet to answer.
  struct Feeder {
    Asker asker;
    std::uint64_t tag = 0;
    std::uint32_t launch = 0;
    Instant since;

    MESH_STATE(asker, tag, launch, since)
  };

  void on(msg::RankOutput output, Context& context);
  void on(const msg::FollowGang& follow, Context& context);
  void on_state(const msg::StreamsState& state, Context& context);
  void on_outcome(const Payload& outcome, Context& context);
  bool on_tick(std::uint64_t serial, Context& context);
  /// Puts an event before all the output that has yet to come.
  void say(std::string event, Context& context);
  void propose(Context& context);
  void acknowledge(const Receipt& receipt, Context& context);
  bool holds_back() const;
  void release(Context& context);
  void watch_follower(Context& context);
  void abandon(Context& context);

  // In gang_input.cpp.
  void on(msg::FeedGang feed, Context& context);
  void on(const msg::GangFed& fed, Context& context);
  void on(const msg::RankSignalled& signalled, Context& context);
  void answer_feeder(const msg::GangFed& fed, Context& context);
  /// Sends the signals, and the end of a lost follower's input, that ranks have not confirmed.
  void repeat(Context& context);
  void set_repeat(Context& context);

  std::uint64_t next_tag(const Context& context);

  static constexpr std::uint64_t pace_tick = 11;
  static constexpr std::uint64_t watch_tick = 12;
  static constexpr std::uint64_t repeat_tick = 13;

  JobId job_ = JobId::none;
  bool has_input_ = false;
  std::uint64_t follower_ = 0;
  std::uint32_t launch_ = 0;
  bool running_ = false;
  std::vector<Place> places_;
  /// The stream book has told its state.
  bool known_ = false;
  Serials serials_;

  /// The tag of the command that is on its way, or 0.
  std::uint64_t proposal_ = 0;
  std::deque<Waiting> waiting_;
  std::size_t waiting_bytes_ = 0;
  std::vector<Receipt> proposed_;
  /// The ranks that have a message in either.
  std::set<std::uint32_t> busy_;
  /// Each commit moves this on by a gap, and it may run ahead of the time by a burst.
  Instant paid_until_;
  bool pace_set_ = false;

  std::uint64_t end_ = 0;
  std::uint64_t read_ = 0;
  bool abandoned_ = true;
  /// Counted in beats and not on the clock, so that a leader that was paused gives nobody up.
  Duration silence_{};
  bool watch_set_ = false;
  std::map<std::uint32_t, Receipt> held_;

  std::optional<Feeder> feeder_;
  /// The last launch whose input is known to have ended.
  std::uint32_t closed_launch_ = 0;
  /// The last one of which it has said that its input was cut short.
  std::uint32_t cut_launch_ = 0;
  std::vector<msg::GangSignal> signals_;
  bool repeat_set_ = false;
};

}  // namespace mesh
