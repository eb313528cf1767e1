// What the leader knows of services: the committed table, and all that it has heard or timed.
#pragma once

#include <deque>
#include <map>
#include <optional>
#include <set>

#include "base/time.hpp"
#include "schema/charges.hpp"
#include "schema/orders.hpp"
#include "schema/policy.hpp"
#include "services/table.hpp"

namespace mesh {

/// One member, as the scheduler deals with it.
struct Station {
  /// Has no record while the fleet's view lacks the member.
  msg::MemberView view;
  /// Its session is 0 until it has checked in with this leader.
  msg::Checkin checkin;
  /// Counted in passes, so that a pause of the leader counts against nobody.
  Duration silence{};
  Duration lost_for{};

  /// No permit that it may hold lasts beyond this.
  Instant fenced_at;
  /// The check-in that waits for a permit, and the one that the running read is for.
  std::uint64_t wants_permit = 0;
  std::uint64_t confirming = 0;
  /// Commands on their way that take a service from it. It gets no permit meanwhile.
  unsigned revoking = 0;

  msg::Orders orders;
  Instant resend_at;
  std::vector<msg::ServiceWhere> departed;
  /// When its load shows the last service that came or went.
  Instant settled_at;

  bool known() const { return !view.record.empty(); }
  bool lost() const { return !known() || view.presence == msg::Presence::lost; }
  const msg::MemberRecord& record() const { return view.record.front(); }
  bool has_its_orders() const {
    return checkin.term == orders.term && checkin.orders == orders.serial;
  }
  /// Whether it has checked in from the incarnation that is alive.
  bool ready() const;
  const msg::InstanceReport* report(InstanceId instance) const;

  MESH_STATE(view, checkin, silence, lost_for, fenced_at, wants_permit, confirming, revoking,
             orders, resend_at, departed, settled_at)
};

struct Measured {
  msg::Performance performance;
  Instant at;

  MESH_STATE(performance, at)
};

/// One service, as the scheduler watches it.
struct Watch {
  /// When this leader first saw its present instance.
  Instant placed_at;
  /// Since when a move has promised enough of a gain.
  std::optional<Instant> gain_since;
  /// After a crash or a put-back.
  Instant retry_at;
  std::deque<Instant> crashes;
  InstanceId last_crashed = InstanceId::none;
  std::map<InstanceId, Instant> bans_seen;
  std::map<MemberId, Measured> measured;
  /// What keeps it from being placed or moved, as of the last pass.
  std::string obstacle;
  /// The checkpoint that a member has been asked to take a copy of, and when to ask again.
  std::string copying;
  Instant copy_again_at;
  /// A command about it is on its way.
  bool deciding = false;

  // Of a lockstep group, with its rank 0.

  /// The set that `gain_since` is about.
  std::vector<MemberId> better_set;
  unsigned reforms_for_gain = 0;
  /// Since when one rank has stored its view for good, while another has not reached that barrier.
  std::optional<Instant> stranded_since;

  MESH_STATE(placed_at, gain_since, retry_at, crashes, last_crashed, bans_seen, measured, obstacle,
             copying, copy_again_at, deciding, better_set, reforms_for_gain, stranded_since)
};

struct Chart {
  Term term = Term::none;
  ServiceTable table;
  /// Without its source.
  msg::Policy policy;
  /// Has every member that the table names.
  std::map<MemberId, Station> stations;
  std::map<ServiceId, Watch> watches;
  /// Only the ids and names of the members, for --select.
  msg::FleetView names;
  bool has_services = false;
  /// Instances whose needs the ledger has granted.
  std::set<InstanceId> granted;
  /// Those that it has not, for a limit or a named resource.
  std::set<InstanceId> overdrawn;

  bool is_member(MemberId member) const;
  std::string name(MemberId member) const;
  /// Those of a checkpoint's holders that have not been removed.
  std::vector<MemberId> holders_of(const msg::Checkpoint& checkpoint) const;
  /// The latest on its instance, if any.
  const msg::InstanceReport* report(const msg::ServiceRecord& service) const;
  bool is_granted(const msg::Instance& instance) const;
  /// One instance for each service that has any: the one that is arriving, if it moves.
  std::vector<const msg::Instance*> charged() const;
  msg::ChargeSources charge_sources() const;
  /// What services need on each member, with those that are on their way there.
  msg::Reserve reservations() const;

  MESH_STATE(term, table, policy, stations, watches, names, has_services, granted, overdrawn)
};

/// A member that should take a copy of the checkpoint, because too few that are staying have one.
MemberId next_holder(const Chart& chart, const msg::Checkpoint& checkpoint);

/// Without a serial.
msg::Orders orders_for(const Chart& chart, MemberId member);

/// Adds what only the leader knows.
void describe(const Chart& chart, bool detail, Instant now, msg::ServiceView& view);

}  // namespace mesh
