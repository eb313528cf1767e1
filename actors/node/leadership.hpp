// The supervisor of all that only the leader runs. It lives for one term.
#pragma once

#include "base/actor.hpp"
#include "events/witness.hpp"

namespace mesh {

/// Its key is its term. Its children share what they know of that term, so when one fails, all do.
class Leadership final : public Actor {
 public:
  void receive(const Envelope& mail, Context& context) override;

  bool show_state(Archive& archive) override;
  MESH_STATE(witness_)

 private:
  Witness witness_;
};

}  // namespace mesh
