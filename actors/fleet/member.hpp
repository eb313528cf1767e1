// The actor that lives for as long as one incarnation of a member is heard from.
#pragma once

#include <cstdint>

#include "base/actor.hpp"
#include "schema/net.hpp"
#include "schema/roster.hpp"

namespace mesh {

/// Silence is counted in the roster's beats, not on the clock. So all member actors share one
/// timer, and a pause of this process, however long, counts as one beat against its peers.
class Member final : public Actor {
 public:
  void receive(const Envelope& mail, Context& context) override {
    dispatch<msg::MemberBeat, msg::MemberHeard, msg::MemberStart, msg::PeerRefused>(
        mail.payload, [&](const auto& message) { on(message, context); });
  }

  bool show_state(Archive& archive) override;
  MESH_STATE(start_, silent_beats_)

 private:
  void on(const msg::MemberStart& start, Context& /*context*/) { start_ = start; }
  void on(const msg::MemberBeat& /*beat*/, Context& context) {
    if (++silent_beats_ > start_.silent_beats) context.exit();
  }
  void on(const msg::MemberHeard& heard, Context& context) {
    silent_beats_ = 0;
    if (heard.incarnation != start_.incarnation) context.exit();
  }
  static void on(const msg::PeerRefused& /*refused*/, Context& context) { context.exit(); }

  msg::MemberStart start_;
  std::uint32_t silent_beats_ = 0;
};

}  // namespace mesh
