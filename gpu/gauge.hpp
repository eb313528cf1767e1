// How a member's cards are being used, from NVML in a child process.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "gpu/scout.hpp"
#include "schema/load.hpp"

namespace mesh::gpu {

struct GaugeSettings {
  /// How long `sample` may hold up its caller. A later answer is taken by a later call.
  Duration patience = 100ms;
  /// A scout that is silent for this long is ended, and one that has ended is replaced after it.
  Duration silence = 30s;
};

class Gauge {
 public:
  /// `helper` is the path of mesh-worker.
  Gauge(std::string helper, std::vector<std::string> uuids, GaugeSettings settings = {});

  /// One for each card. All is unknown without NVML, or while it does not work.
  std::vector<msg::GpuLoad> sample();
  /// False while NVML's first answer is awaited, when a card in use would look free.
  bool settled() const { return !scout_ || settled_; }

 private:
  std::string helper_;
  std::vector<std::string> uuids_;
  GaugeSettings settings_;
  bool wanted_;
  bool settled_ = false;
  std::unique_ptr<Scout> scout_;
  /// When to give up on the scout, or without one when to start the next.
  Instant next_step_{};
  std::vector<msg::GpuLoad> last_;
};

}  // namespace mesh::gpu
