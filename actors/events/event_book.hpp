// The replicated history of the fleet: its latest events, and the total of each kind.
#pragma once

#include <cstddef>
#include <deque>
#include <map>
#include <set>
#include <vector>

#include "base/state.hpp"
#include "consensus/machine.hpp"
#include "schema/events.hpp"

namespace mesh {

class PolicyBook;
class Register;
class ServiceBook;

/// Every replica must apply the same limits, so they are constants.
struct EventLimits {
  /// About a megabyte on each replica.
  static constexpr std::size_t kept = 10'000;
  /// Each so many share a row, so that a start loads few rows. It divides `kept`.
  static constexpr std::size_t packed = 100;
  /// With `subject_bytes`, this keeps an answer well inside one frame.
  static constexpr std::size_t page = 1000;
  static constexpr std::size_t subject_bytes = 128;
};

class EventBook final : public Machine {
 public:
  /// It must get each command before these do: it passes the command on, and sees what changes.
  EventBook(Register& members, ServiceBook& services, PolicyBook& policy);

  std::vector<msg::Space> restores_from() const override { return {msg::Space::events}; }
  void clear() override;
  bool restore(const msg::Row& row) override;
  void restored(Context& context) override { self_ = context.self().member; }
  std::optional<Payload> apply(const Payload& command, Applying& applying) override;
  bool handle(const Payload& message, const Asker& asker, bool leading, Context& context) override;

  /// Whether that member's actors may give this replica notes.
  bool hears(MemberId member) const { return member == self_; }

  bool show_state(Archive& archive) override;
  MESH_STATE(counters_, events_, absent_, arriving_, self_)

 private:
  enum RowSort : std::uint8_t { counters_row, event_row, absent_row, arriving_row };
  static msg::Key key_of(RowSort sort, std::uint64_t number = 0) {
    return {msg::Space::events, sort, number, 0};
  }

  /// Just after where the last of its events would have a row of its own.
  static msg::Key pack_key(std::uint64_t serial) {
    return {msg::Space::events, event_row, serial, 1};
  }

  bool restore_event(msg::FleetEvent event);
  void keep(msg::FleetEvent event);
  void pack_newest(Applying& applying) const;
  void take(const msg::NoteEvents& note, Applying& applying);
  void take_presence(const msg::FleetEvent& event, Applying& applying);
  /// Says whether that is news.
  bool set_absent(MemberId member, bool absent, Applying& applying);
  void record(msg::FleetEvent event, Applying& applying);
  msg::FleetEvents page(const msg::EventsQuery& query) const;

  // In deriving.cpp. Each returns the answer of that machine.
  std::optional<Payload> pass_to_register(const Payload& command, Applying& applying);
  std::optional<Payload> pass_to_policy(const Payload& command, Applying& applying);
  std::optional<Payload> pass_to_services(const Payload& command, Applying& applying);
  void record_arrivals(Applying& applying);

  Register& members_;
  ServiceBook& services_;
  PolicyBook& policy_;

  msg::EventCounters counters_;
  /// Their serials are consecutive, and end with the counters' `last`.
  std::deque<msg::FleetEvent> events_;
  std::set<MemberId> absent_;
  /// By service: handed over, and waiting for their gaps, since an event never changes.
  std::map<std::uint64_t, msg::UnrecordedMove> arriving_;

  /// Not replicated.
  MemberId self_ = MemberId::none;
};

}  // namespace mesh
