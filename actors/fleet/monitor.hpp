// The fleet's contact with the host that it runs on.
#pragma once

#include <utility>

#include "base/actor.hpp"
#include "base/state_folder.hpp"

namespace mesh {

/// Marks the state folder once the fleet has more than one member, so that the command line does
/// not start an automatic member in it.
class Monitor final : public Actor {
 public:
  explicit Monitor(StateFolder folder) : folder_(std::move(folder)) {}

  void receive(const Envelope& mail, Context& context) override;
  bool blocks() const override { return true; }

 private:
  StateFolder folder_;
  bool marked_ = false;
};

}  // namespace mesh
