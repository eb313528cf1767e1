// Loads NVML into this process, and reads the use of cards from it.
#pragma once

#include <string>
#include <vector>

#include "gpu/nvml_api.hpp"
#include "gpu/strangers.hpp"
#include "schema/load.hpp"

namespace mesh::gpu {

class Nvml {
 public:
  Nvml();

  /// One for each card. What NVML does not tell stays unknown.
  std::vector<msg::GpuLoad> sample(const std::vector<std::string>& uuids);

 private:
  /// Those with a compute context. A display server has only a graphics one.
  std::vector<pid_t> computing_on(nvml::Device device) const;

  nvml::Api api_;
  bool loaded_ = false;
  bool started_ = false;
  Strangers strangers_;
};

}  // namespace mesh::gpu
