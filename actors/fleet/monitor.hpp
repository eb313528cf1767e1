// The fleet's contact with the host that it runs on.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/actor.hpp"
#include "base/state_folder.hpp"
#include "fleet/card_health.hpp"
#include "fleet/cpu_meter.hpp"
#include "fleet/gauges.hpp"
#include "schema/cards.hpp"
#include "schema/link.hpp"

namespace mesh {

/// Measures the host's load, and reports it to the leader's survey. It also marks the state folder
/// once the fleet has more than one member, so that the command line does not start an automatic
/// member in it.
class Monitor final : public Actor {
 public:
  /// How each of the member's cards is being used.
  using SampleCards = std::function<std::vector<msg::GpuLoad>()>;

  /// `root` is as for Gauges.
  Monitor(StateFolder folder, msg::WhenBusy when_busy, std::string root = {},
          SampleCards sample_cards = {});

  void receive(const Envelope& mail, Context& context) override;
  bool blocks() const override { return true; }

 private:
  void on(const msg::Start& start, Context& context);
  void on(const msg::Tick& tick, Context& context);
  void on(const msg::FleetView& fleet, Context& context);
  void on(const msg::RoundTrips& trips, Context& context);
  void on(const msg::CardFailed& failed, Context& context);
  void sample(Context& context);
  /// Says whether other cards may be given out than before.
  bool sample_cards(Instant now);
  std::optional<Processes> walk_if_due();
  void report(Context& context);
  void mark_folder();

  StateFolder folder_;
  msg::WhenBusy when_busy_;
  Gauges gauges_;
  CpuMeter meter_;
  SampleCards sample_cards_;
  std::vector<msg::GpuLoad> cards_;
  CardHealth health_;
  bool marked_ = false;

  Instant sampled_at_;
  Instant next_walk_;
  Instant next_report_;
  MemberId leader_ = MemberId::none;
  Term term_ = Term::none;
  std::map<MemberId, std::uint64_t> round_trips_us_;
};

}  // namespace mesh
