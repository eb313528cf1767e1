// A monitor that measures a simulated host, and tells the leader's survey.
#pragma once

#include "fleet/card_health.hpp"
#include "world/world.hpp"

namespace mesh::sim {

class Monitor final : public Actor {
 public:
  Monitor(World& world, Host& host) : world_(world), host_(host) {}

  /// A Tick whose serial is 0 makes it look at whether the host's owner has come or gone.
  void receive(const Envelope& mail, Context& context) override;

 private:
  bool is_busy() const;
  void report(Context& context);

  World& world_;
  Host& host_;
  MemberId leader_ = MemberId::none;
  bool said_busy_ = false;
  CardHealth health_;
};

}  // namespace mesh::sim
