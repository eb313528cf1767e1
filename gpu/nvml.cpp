// Asks NVML about each card.
#include "gpu/nvml.hpp"

#include "gpu/library.hpp"

namespace mesh::gpu {

Nvml::Nvml() {
  Library library(nvml::library);
#define MESH_BIND(name, symbol, parameters) library.require(api_.name, #symbol);
  MESH_NVML_FUNCTIONS(MESH_BIND)
#undef MESH_BIND
  loaded_ = library.problem().empty();
}

std::vector<pid_t> Nvml::computing_on(nvml::Device device) const {
  // Each context takes hundreds of MiB, so no card has this many.
  std::vector<nvml::Process> processes(1024);
  auto count = static_cast<unsigned>(processes.size());
  if (api_.computing(device, &count, processes.data()) != nvml::success) return {};
  std::vector<pid_t> ids;
  for (unsigned index = 0; index < count && index < processes.size(); ++index) {
    ids.push_back(static_cast<pid_t>(processes[index].pid));
  }
  return ids;
}

std::vector<msg::GpuLoad> Nvml::sample(const std::vector<std::string>& uuids) {
  std::vector<msg::GpuLoad> loads(uuids.size());
  started_ = started_ || (loaded_ && api_.init() == nvml::success);
  if (!started_) return loads;
  std::vector<CardUsers> users;
  for (std::size_t index = 0; index < uuids.size(); ++index) {
    users.push_back({.uuid = uuids[index]});
    nvml::Device device = nullptr;
    if (api_.find(uuids[index].c_str(), &device) != nvml::success) continue;
    if (nvml::Utilization use{}; api_.utilization(device, &use) == nvml::success) {
      loads[index].use = use.gpu / 100.0;
    }
    if (nvml::Memory memory{}; api_.memory(device, &memory) == nvml::success) {
      loads[index].mem_free_bytes = static_cast<std::int64_t>(memory.free);
    }
    users.back().processes = computing_on(device);
  }
  const std::vector<bool> foreign = strangers_.judge(users);
  for (std::size_t index = 0; index < loads.size(); ++index) loads[index].foreign = foreign[index];
  return loads;
}

}  // namespace mesh::gpu
