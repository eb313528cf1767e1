// Checks what becomes of views: a call is in a history once, an answer is true of the view that
// stands, and nothing is lost unless a fault explains it and the record says so.
#pragma once

#include <unordered_map>

#include "checkers/service_records.hpp"

namespace mesh::sim {

class Histories final : public Observer {
 public:
  Histories(World& world, const ServiceRecords& records) : world_(world), records_(records) {
    world.watch(*this);
  }

  void on_step(const Step& step) override;
  void on_crash(const Host& host) override;
  void on_copy_run(const Copy& copy) override;
  void on_copy_change(const Copy& copy, const Change& change) override;
  void on_copy_crash(const Copy& copy) override { crashed_.insert(copy.instance); }

  /// A client has asked for a fresh start, which gives up one view.
  void note_fresh(const std::string& name) { ++fresh_starts_[name]; }

  bool was_applied(std::uint64_t call) const { return applied_.contains(call); }
  /// Whether a copy of the service that has this name gave that answer to the call.
  bool gave(const std::string& name, std::uint64_t call, ByteView answer) const;

 private:
  /// One change, known by the chain after it.
  struct Link {
    std::uint64_t before = 0;
    InstanceId instance = InstanceId::none;
  };

  /// The copy of a service that ran last.
  struct Holder {
    InstanceId instance = InstanceId::none;
    std::shared_ptr<const View> view;
  };

  bool is_in_history(std::uint64_t change, std::uint64_t chain) const;
  void check_loss(const Placed& last, const Placed& next, const View& view);
  bool is_explained(const Placed& last, const Placed& next) const;
  /// The instances that its view has passed through, from `last` on and without `next`; for a
  /// lockstep group, those of every rank.
  std::vector<const Placed*> between(const Placed& last, const Placed& next) const;
  bool has_left_for_good(const Placed& placed) const;
  bool any_harmed(const std::vector<MemberId>& members, Instant since) const;

  World& world_;
  const ServiceRecords& records_;
  std::unordered_map<std::uint64_t, Link> links_;
  std::multimap<std::uint64_t, std::uint64_t> applied_;
  std::map<ServiceId, Holder> holders_;
  std::set<InstanceId> crashed_;
  /// Their members stopped while others were away, before any leader had recorded their views.
  std::set<InstanceId> unheard_;
  std::map<std::string, std::uint64_t> fresh_starts_;
};

}  // namespace mesh::sim
