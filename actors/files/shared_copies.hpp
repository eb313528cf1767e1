// The folders into which this member's workers unpack their jobs' sent files, once for each job.
#pragma once

#include <cstdint>
#include <map>
#include <string>

#include "base/actor.hpp"
#include "fleet/serials.hpp"
#include "schema/api.hpp"
#include "schema/parcels.hpp"

namespace mesh {

class SharedCopies {
 public:
  /// Returns the folder's number, which stays good until it is released.
  std::uint64_t use(const msg::PrepareFiles& request, Serials& serials, const Context& context);
  void release(std::uint64_t folder, Context& context);

  /// The desk's answer, if it is to one of the questions asked here.
  void on_answer(const msg::Answer& answer, Context& context);
  void beat(Context& context);

  bool any_unused() const;

  MESH_STATE(copies_)

 private:
  struct SharedCopy {
    JobId job = JobId::none;
    std::string sent;
    std::string user;
    std::uint64_t users = 0;
    unsigned unused_beats = 0;

    MESH_STATE(job, sent, user, users, unused_beats)
  };

  void remove(std::uint64_t folder, Context& context);

  /// By folder, which also tags the questions about its job.
  std::map<std::uint64_t, SharedCopy> copies_;
};

}  // namespace mesh
