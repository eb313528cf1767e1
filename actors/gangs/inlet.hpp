// The part of a rank's actor that gives its process the follower's input, and signals, each once.
#pragma once

#include <cstdint>
#include <optional>

#include "base/actor.hpp"
#include "base/state.hpp"
#include "gangs/seat.hpp"
#include "schema/gang_streams.hpp"

namespace mesh {

class Inlet {
 public:
  /// The worker has been assigned the life that `seat` names.
  void begin(const RankSeat& seat, Context& context);
  /// That life's processes have gone.
  void end(const RankSeat& seat, Context& context);

  /// Says whether the mail was its own.
  bool receive(const Envelope& mail, const RankSeat& seat, Context& context);

  MESH_STATE(launch_, incarnation_, living_, given_, taken_, closed_, offer_, offered_by_,
             signalled_)

 private:
  void on(const msg::RankSignals& signals, const RankSeat& seat, Context& context);
  void feed(const RankSeat& seat, Context& context);

  std::uint32_t launch_ = 0;
  std::uint64_t incarnation_ = 0;
  bool living_ = false;
  /// To the worker, and by the process's pipe.
  std::uint64_t given_ = 0;
  std::uint64_t taken_ = 0;
  bool closed_ = false;
  /// The latest input, while it waits for room or for its launch.
  std::optional<msg::RankFeed> offer_;
  Asker offered_by_;
  std::uint64_t signalled_ = 0;
};

}  // namespace mesh
