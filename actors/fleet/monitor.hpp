// The fleet's contact with the host that it runs on.
#pragma once

#include <map>
#include <optional>
#include <string>

#include "base/actor.hpp"
#include "base/state_folder.hpp"
#include "fleet/cpu_meter.hpp"
#include "fleet/gauges.hpp"
#include "schema/link.hpp"

namespace mesh {

/// Measures the host's load, and reports it to the leader's survey. It also marks the state folder
/// once the fleet has more than one member, so that the command line does not start an automatic
/// member in it.
class Monitor final : public Actor {
 public:
  /// `root` is as for Gauges.
  Monitor(StateFolder folder, msg::WhenBusy when_busy, std::string root = {});

  void receive(const Envelope& mail, Context& context) override;
  bool blocks() const override { return true; }

 private:
  void on(const msg::Start& start, Context& context);
  void on(const msg::Tick& tick, Context& context);
  void on(const msg::FleetView& fleet, Context& context);
  void on(const msg::RoundTrips& trips, Context& context);
  void sample(Context& context);
  std::optional<Processes> walk_if_due();
  void report(Context& context);
  void mark_folder();

  StateFolder folder_;
  msg::WhenBusy when_busy_;
  Gauges gauges_;
  CpuMeter meter_;
  bool marked_ = false;

  Instant sampled_at_;
  Instant next_walk_;
  Instant next_report_;
  MemberId leader_ = MemberId::none;
  Term term_ = Term::none;
  std::map<MemberId, std::uint64_t> round_trips_us_;
};

}  // namespace mesh
