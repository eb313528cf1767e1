// The leader's actor that keeps each member's latest load, for as long as that can be believed.
#pragma once

#include <map>
#include <optional>

#include "base/actor.hpp"
#include "base/state.hpp"
#include "schema/load.hpp"

namespace mesh {

class Survey final : public Actor {
 public:
  void receive(const Envelope& mail, Context& context) override;

  bool show_state(Archive& archive) override;
  MESH_STATE(reports_, changed_, next_publication_, timer_)

 private:
  struct Report {
    msg::Load load;
    Instant expires;

    MESH_STATE(load, expires)
  };

  void on(msg::Load load, Context& context);
  void on(const msg::Tick& tick, Context& context);
  void on(const msg::LoadsQuery& query, Context& context) const;
  /// An urgent change does not wait for the next publication.
  void publish(bool urgent, Context& context);
  void wake_by(Instant due, Context& context);
  msg::Loads loads(Instant now) const;

  std::map<MemberId, Report> reports_;
  bool changed_ = false;
  Instant next_publication_;
  /// The earliest timer that is set.
  std::optional<Instant> timer_;
};

}  // namespace mesh
