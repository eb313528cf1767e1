// The parcels that this member's workers are waiting for, pulled from their origins in windows.
#pragma once

#include <cstdint>
#include <map>
#include <vector>

#include "base/actor.hpp"
#include "base/error.hpp"
#include "schema/fleet.hpp"
#include "schema/parcels.hpp"

namespace mesh {

/// Why items cannot have their inputs, in the words of `mesh explain`.
Error origin_out_of_reach(const msg::FleetView& view, MemberId origin);

class Deliveries {
 public:
  /// `serial` tags all mail about it, and is higher than any before.
  void begin(std::uint64_t serial, const Asker& worker, JobId job, MemberId origin,
             std::uint64_t position);
  void drop(const Address& worker);

  /// Each takes the mail in hand, if it belongs to a delivery.
  void on_chunk(const Payload& payload, Context& context);
  void on_refusal(const Error& refusal, const msg::FleetView& view, Context& context);
  void on_pong(const Context& context);
  void on_taken(const Context& context);

  void beat(const msg::FleetView& view, Context& context);
  /// Ends those whose origin is lost, and asks for what the windows allow.
  void proceed(const msg::FleetView& view, Context& context);

  bool empty() const { return open_.empty(); }

  MESH_STATE(open_)

 private:
  struct Delivery {
    Asker worker;
    JobId job = JobId::none;
    MemberId origin = MemberId::none;
    std::uint64_t position = 0;
    /// Both are known from the first chunk on.
    std::uint64_t size = 0;
    std::uint64_t version = 0;
    std::uint64_t asked = 0;
    std::uint64_t received = 0;
    std::uint64_t untaken_chunks = 0;
    /// Beats since the last chunk, and since the last sign of the origin.
    unsigned stalled_beats = 0;
    unsigned silent_beats = 0;

    MESH_STATE(worker, job, origin, position, size, version, asked, received, untaken_chunks,
               stalled_beats, silent_beats)
  };

  Delivery* answered(const Context& context);
  static void pull(std::uint64_t serial, Delivery& delivery, Context& context);
  void fail(std::uint64_t serial, const Error& error, Context& context);

  /// Oldest first, which is the order of their turns. A worker has one at most.
  std::map<std::uint64_t, Delivery> open_;
};

}  // namespace mesh
