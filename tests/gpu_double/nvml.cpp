// The test double of libnvidia-ml.so.1.
#include <algorithm>
#include <array>
#include <csignal>

#include "gpu/nvml_api.hpp"
#include "settings.hpp"

using namespace mesh::gpu::nvml;

struct mesh::gpu::nvml::OpaqueDevice {
  int card = 0;
};

namespace {

constexpr Status uninitialized = 1;
constexpr Status not_found = 6;
/// Above any real process id.
constexpr unsigned far_away = 1U << 23U;

bool started = false;
std::array<OpaqueDevice, 10> devices;

Status ready() {
  return started ? fake::Settings{}.misbehave("nvml") : uninitialized;
}

Status tell(const std::vector<unsigned>& ids, unsigned* count, Process* processes) {
  const bool fits = ids.size() <= *count;
  *count = static_cast<unsigned>(ids.size());
  for (unsigned index = 0; fits && index < *count; ++index) processes[index] = {ids[index], 1};
  return fits ? success : insufficient_size;
}

}  // namespace

extern "C" {

Status nvmlInit_v2() {
  const Status status = fake::Settings{}.misbehave("nvml");
  started = started || status == success;
  return status;
}

Status nvmlDeviceGetHandleByUUID(const char* uuid, Device* device) {
  if (const Status status = ready(); status != success) return status;
  for (int card = 0; card < fake::Settings{}.cards(); ++card) {
    if (fake::uuid_of(card) != uuid) continue;
    *device = &(devices.at(card) = {card});
    return success;
  }
  return not_found;
}

Status nvmlDeviceGetUtilizationRates(Device /*device*/, Utilization* use) {
  *use = {.gpu = static_cast<unsigned>(fake::Settings{}.number("use"))};
  return ready();
}

Status nvmlDeviceGetMemoryInfo(Device /*device*/, Memory* memory) {
  const std::uint64_t total = fake::Settings{}.memory();
  *memory = {.total = total, .free = total - total / 16, .used = total / 16};
  return ready();
}

Status nvmlDeviceGetComputeRunningProcesses(Device device, unsigned* count, Process* processes) {
  if (const Status status = ready(); status != success) return status;
  const fake::Settings settings;
  std::vector<unsigned> ids;
  if (settings.lists("foreign", device->card)) ids.push_back(far_away);
  const std::string prefix =
      fake::beside_settings(".context." + std::to_string(device->card) + ".");
  for (const std::string& path : fake::files_in(prefix.substr(0, prefix.rfind('/')))) {
    if (!path.starts_with(prefix)) continue;
    const int id = std::stoi(path.substr(prefix.size()));
    if (::kill(id, 0) == 0) ids.push_back(id + (settings.number("host_pids") != 0 ? far_away : 0));
  }
  return tell(ids, count, processes);
}

Status nvmlDeviceGetGraphicsRunningProcesses(Device device, unsigned* count, Process* processes) {
  if (const Status status = ready(); status != success) return status;
  const bool shown = fake::Settings{}.lists("graphics", device->card);
  return tell(std::vector<unsigned>(shown ? 1 : 0, far_away - 1), count, processes);
}

}  // extern "C"

#define MESH_SAME(name, symbol, parameters) \
  static_assert(std::is_same_v<decltype(&(symbol)), decltype(Api::name)>);
MESH_NVML_FUNCTIONS(MESH_SAME)
