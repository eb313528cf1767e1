// The parts of open jobs' inputs that this member's workers want, read once for all of them.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <utility>

#include "base/actor.hpp"
#include "base/error.hpp"
#include "fleet/serials.hpp"
#include "schema/api.hpp"
#include "schema/feeding.hpp"
#include "schema/inputs.hpp"

namespace mesh {

/// A part never changes once it is committed, so nothing here can go out of date.
class PartShelf {
 public:
  /// Each takes the mail in hand, if it concerns a part.
  void on_want(const msg::WantPart& want, Serials& serials, Context& context);
  void on_answer(const msg::Answer& answer, Serials& serials, Context& context);
  void on_blob(const Payload& answer, Context& context);
  void beat(Serials& serials, Context& context);

  bool empty() const { return waiters_.empty() && readings_.empty() && parts_.empty(); }

  MESH_STATE(waiters_, readings_, parts_, kept_bytes_, last_use_)

 private:
  struct PartWaiter {
    Asker worker;
    JobId job = JobId::none;
    std::uint64_t position = 0;
    unsigned beats = 0;
    /// Once its part is known to be a blob: that part, and the tag of its fetch.
    msg::AddedPart fetched;
    std::uint64_t fetch = 0;

    MESH_STATE(worker, job, position, beats, fetched, fetch)
  };

  struct PartReading {
    std::uint64_t tag = 0;
    std::uint64_t position = 0;
    /// Until it is made again.
    unsigned beats_left = 0;

    MESH_STATE(tag, position, beats_left)
  };

  struct ShelvedPart {
    msg::AddedPart added;
    std::uint64_t last_use = 0;
    unsigned unused_beats = 0;

    MESH_STATE(added, last_use, unused_beats)
  };

  /// By job and first position.
  using Parts = std::map<std::pair<JobId, std::uint64_t>, ShelvedPart>;

  ShelvedPart* find(JobId job, std::uint64_t position);
  void shelve(JobId job, msg::AddedPart added);
  Parts::iterator discard(Parts::iterator part);
  void make_room();
  /// Serves those whose part is known, and reads for the others.
  void proceed(Serials& serials, Context& context);
  void turn_away(JobId job, const std::string& why, Context& context);

  /// By the worker's key.
  std::map<std::uint64_t, PartWaiter> waiters_;
  /// One at a time for each job, since a page has the parts that its other workers want next.
  std::map<JobId, PartReading> readings_;
  Parts parts_;
  std::uint64_t kept_bytes_ = 0;
  std::uint64_t last_use_ = 0;
};

}  // namespace mesh
