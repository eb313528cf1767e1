// The origin's side of parcels: it serves a pull only from the committed spec of a job that names
// this member as its origin.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "base/actor.hpp"
#include "base/error.hpp"
#include "fleet/serials.hpp"
#include "schema/api.hpp"
#include "schema/parcels.hpp"

namespace mesh {

class ParcelCounter {
 public:
  void on_pull(const msg::ParcelPull& pull, Serials& serials, Context& context);
  /// An answer from the desk or the blobs, if it is to one of the questions asked here.
  void on_answer(const Payload& answer, Context& context);
  void beat();

  bool empty() const { return jobs_.empty(); }

  MESH_STATE(jobs_)

 private:
  struct HeldPull {
    Asker asker;
    msg::ParcelPull pull;

    MESH_STATE(asker, pull)
  };

  struct ServedJob {
    /// Of the question that is out, or 0 once all is known.
    std::uint64_t tag = 0;
    /// As in ReadParcel.
    Bytes spec;
    std::string item_list;
    std::string user;
    std::vector<HeldPull> held;
    unsigned age_beats = 0;

    MESH_STATE(tag, spec, item_list, user, held, age_beats)
  };

  /// Says whether all is known now.
  static Result<bool> learn(ServedJob& job, const Payload& answer, Context& context);
  static void serve(const ServedJob& job, const HeldPull& held, Context& context);

  std::map<JobId, ServedJob> jobs_;
};

}  // namespace mesh
