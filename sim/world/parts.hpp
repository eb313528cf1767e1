// A simulated worker's wait for the inputs of an open job's items.
#pragma once

#include <optional>

#include "schema/feeding.hpp"
#include "world/world.hpp"

namespace mesh::sim {

class PartWait {
 public:
  PartWait(World& world, Host& host) : world_(world), host_(host) {}

  /// Whether that item's input is here, which the world then notes. If not, its part is asked for,
  /// unless it is on its way.
  bool take(JobId job, std::uint64_t position, Context& context);
  /// A part from the courier, or its refusal.
  Result<> on_mail(const Envelope& mail);

 private:
  World& world_;
  Host& host_;
  /// With the content of its file, if it has one.
  msg::PartHere held_;
  std::optional<std::uint64_t> wanted_;
  std::uint64_t tag_ = 0;
};

}  // namespace mesh::sim
