// The actor that assembles the images of the jobs that the leader gives to this member.
#pragma once

#include <map>

#include "images/assembly.hpp"

namespace mesh {

/// Keeps nothing that the job book could not give it again, and has no timer while it has no job.
class Assembler final : public Actor {
 public:
  void receive(const Envelope& mail, Context& context) override;

  bool show_state(Archive& archive) override;
  MESH_STATE(jobs_, tags_, ticking_)

 private:
  void start_afresh(Context& context);
  void drop_silent(Context& context);
  void start_passes(Context& context);
  bool crowded() const;

  std::map<JobId, Assembly> jobs_;
  Serials tags_;
  bool ticking_ = false;
};

}  // namespace mesh
