// Finds the cards that a member offers, without loading the driver into it.
#pragma once

#include <string>

#include "base/error.hpp"
#include "base/time.hpp"
#include "schema/fleet.hpp"

namespace mesh::gpu {

struct Discovery {
  /// The path of mesh-worker.
  std::string helper;
  /// The text of --gpus: `all`, `none`, or indices among the visible cards and UUIDs. Empty is all.
  std::string list;
  /// A driver without its persistence daemon takes seconds for each card.
  Duration patience = 30s;
};

/// Sets the host's `gpus`, `no_gpus` and `cuda_version`. Only a wrong list is an error: a driver
/// that is missing, broken or hung leaves the host without cards, and says why.
Result<> discover(msg::Host& host, const Discovery& discovery);

}  // namespace mesh::gpu
