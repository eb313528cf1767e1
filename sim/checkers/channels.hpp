// Checks that channels keep their order and their bound, and lose or repeat only where an end has
// lost state.
#pragma once

#include "checkers/service_records.hpp"

namespace mesh::sim {

class Channels final : public Observer {
 public:
  Channels(World& world, const ServiceRecords& records) : world_(world), records_(records) {
    world.watch(*this);
  }

  void on_step(const Step& step) override;
  void on_copy_change(const Copy& copy, const Change& change) override;

  /// Whether all that was sent has been consumed, but for what a lost state took with it.
  bool drained() const;

 private:
  struct Flow {
    /// The message after the last that was consumed.
    std::uint64_t next = 0;
    std::uint64_t breaks = 0;
    /// The largest that it has had.
    std::uint64_t capacity = 0;
    /// A rank that is told to hurry may send one message more.
    std::uint64_t spare = 0;
  };

  std::uint64_t breaks_allowed(const msg::ChannelRecord& channel) const;

  World& world_;
  const ServiceRecords& records_;
  std::map<ChannelId, Flow> flows_;
};

}  // namespace mesh::sim
