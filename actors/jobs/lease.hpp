// The leader's actor for one lease: it speaks to the holder until it is answered, and it exits
// with a failure when the holder is lost or has said nothing of the lease for too long.
#pragma once

#include <optional>
#include <string_view>

#include "base/actor.hpp"
#include "schema/leases.hpp"

namespace mesh {

class Lease final : public Actor {
 public:
  static constexpr std::string_view holder_lost = "its holder was lost";
  static constexpr std::string_view expired = "it expired";

  void receive(const Envelope& mail, Context& context) override;

  bool show_state(Archive& archive) override;
  MESH_STATE(holder_, patience_, silence_, unanswered_grant_, unanswered_cut_)

 private:
  void on(const msg::LeaseStart& start, Context& context);
  void on(const msg::LeaseHeard& heard, Context& context);
  void on(const msg::Cut& cut, Context& context);
  void on(const msg::EndLease& end, Context& context);
  static void on(const msg::Exited& exited, Context& context);
  void on(const msg::Tick& tick, Context& context);

  Address holder_;
  Duration patience_{};
  /// Counted in ticks, so that a pause of the leader itself expires nothing.
  Duration silence_{};
  std::optional<Payload> unanswered_grant_;
  std::optional<msg::Cut> unanswered_cut_;
};

}  // namespace mesh
