// The leader's actor for one move. It watches both ends, says how the move is to end, and exits.
#pragma once

#include <optional>

#include "schema/orders.hpp"
#include "services/alarm.hpp"
#include "services/spec.hpp"

namespace mesh {

/// Either ending is safe at any time: neither end runs the stopped service until it sees the one
/// that is committed. Its key is its move.
class Migration final : public Actor {
 public:
  void receive(const Envelope& mail, Context& context) override;

  bool show_state(Archive& archive) override;
  MESH_STATE(start_, progress_, progress_at_, whole_, killed_, source_trouble_, source_gone_at_,
             ending_, alarm_)

 private:
  void on(msg::MigrationStart start, Context& context);
  void on(const msg::Checkin& checkin, Context& context);
  void on(const msg::Exited& exited, Context& context);
  void on(const msg::Tick& tick, Context& context);
  void hear_source(const msg::Checkin& checkin, Instant now);
  void hear_target(const msg::Checkin& checkin, Instant now);
  void lose_source(std::string why, Instant now);
  void put_back(std::string why, msg::Trouble trouble = {}, ServiceId troubled = {});
  Duration patience() const;

  const msg::MoveRecord& move() const { return start_.move.at(0); }

  msg::MigrationStart start_;
  std::uint64_t progress_ = 0;
  Instant progress_at_;
  /// The target needs the source no more.
  bool whole_ = false;
  bool killed_ = false;
  std::string source_trouble_;
  Instant source_gone_at_;
  std::optional<msg::EndMove> ending_;
  Alarm alarm_;
};

}  // namespace mesh
