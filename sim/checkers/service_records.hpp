// Follows the committed records of services, and checks that each move has exactly one ending.
#pragma once

#include <map>
#include <optional>

#include "schema/orders.hpp"
#include "world/world.hpp"

namespace mesh::sim {

enum class Standing : std::uint8_t {
  /// The target of a move that has not ended.
  arriving,
  current,
  /// It was its service's instance, and is no more.
  superseded,
  put_back
};

/// An instance that the records have named.
struct Placed {
  ServiceId service = ServiceId::none;
  msg::Instance record;
  Standing standing = Standing::arriving;
  Instant at;
  /// What its service's record held when it became current.
  std::string lost_state;
  std::optional<msg::Checkpoint> checkpoint;
  /// After its end the record said that state was lost, if only until the next deploy.
  bool loss_recorded = false;
  /// The record that clients name: for a rank that of rank 0, and else `service`.
  ServiceId head = ServiceId::none;
};

struct Move {
  msg::MoveRecord record;
  Instant begun;
  /// Whether the scheduler was paused, both before and after the change that began it.
  bool while_paused = false;
  /// Those that joined two of its services when it began.
  std::vector<msg::ChannelRecord> channels;
  /// Empty until it has ended.
  std::optional<bool> handed_over;
};

/// Members act only on what a scheduler has heard from its book, so that is where it listens.
class ServiceRecords final : public Observer {
 public:
  explicit ServiceRecords(World& world) : world_(world) { world.watch(*this); }

  void on_step(const Step& step) override;

  const std::map<ServiceId, msg::ServiceRecord>& services() const { return services_; }
  const std::map<ChannelId, msg::ChannelRecord>& channels() const { return channels_; }
  // These two also hold all that are past.
  const std::map<InstanceId, Placed>& instances() const { return instances_; }
  const std::map<MoveId, Move>& moves() const { return moves_; }

  const msg::ServiceRecord* named(std::string_view name) const;
  bool any_move_open() const;
  /// How often the service has been given a new lineage, after its first.
  std::uint64_t losses(ServiceId service) const;

 private:
  void take(const msg::ServiceNews& news);
  void take(const msg::ServiceRecord& record);
  void take(const msg::MoveRecord& record, bool while_paused);
  void end_move(Move& move);
  void check_reservations();

  World& world_;
  Term term_ = Term::none;

  bool paused_ = false;
  std::map<ServiceId, msg::ServiceRecord> services_;
  std::map<ChannelId, msg::ChannelRecord> channels_;
  std::map<InstanceId, Placed> instances_;
  std::map<MoveId, Move> moves_;
  std::map<ServiceId, std::set<InstanceId>> lineages_;
};

}  // namespace mesh::sim
