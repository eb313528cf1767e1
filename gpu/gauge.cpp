// Keeps a scout, and its last answer.
#include "gpu/gauge.hpp"

#include "base/boot_time.hpp"
#include "gpu/nvml_api.hpp"

namespace mesh::gpu {

Gauge::Gauge(std::string helper, std::vector<std::string> uuids, GaugeSettings settings)
    : helper_(std::move(helper)),
      uuids_(std::move(uuids)),
      settings_(settings),
      wanted_(!uuids_.empty() && is_installed(nvml::library)),
      last_(uuids_.size()) {}

std::vector<msg::GpuLoad> Gauge::sample() {
  if (wanted_ && !scout_ && boot_time() >= next_step_) {
    next_step_ = boot_time() + settings_.silence;
    if (auto started = Scout::start(helper_, uuids_)) scout_ = std::move(*started);
  }
  if (!scout_) return last_;
  const auto answer = scout_->ask(settings_.patience);
  if (answer && !*answer && boot_time() < next_step_) return last_;
  next_step_ = boot_time() + settings_.silence;
  settled_ = true;
  auto load = answer && *answer ? decode<msg::Load>(**answer) : std::nullopt;
  if (load && load->gpus.size() == uuids_.size()) {
    last_ = std::move(load->gpus);
  } else {
    scout_.reset();
    last_.assign(uuids_.size(), {});
  }
  return last_;
}

}  // namespace mesh::gpu
