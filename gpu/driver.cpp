// Binds the driver's functions, and words its errors.
#include "gpu/driver.hpp"

#include <fmt/core.h>

#include <charconv>

#include "base/files.hpp"
#include "gpu/library.hpp"

namespace mesh::gpu {
namespace {

struct Loaded {
  Loaded() {
#define MESH_BIND(name, symbol, parameters) library.require(api.name, #symbol);
    MESH_CUDA_FUNCTIONS(MESH_BIND)
#undef MESH_BIND
#define MESH_BIND(name, symbol, parameters) library.find(api.name, #symbol);
    MESH_CUDA_OPTIONAL_FUNCTIONS(MESH_BIND)
#undef MESH_BIND
  }

  Library library{cuda::library};
  cuda::Api api;
};

const Loaded& loaded() {
  static const Loaded once;
  return once;
}

Cause cause_of(cuda::Status status) {
  switch (status) {
    case cuda::out_of_memory:
    case cuda::device_unavailable:
      return Cause::no_room;
    // A driver that is older than a fatbin's format finds it invalid.
    case cuda::invalid_image:
    case cuda::needs_newer_driver:
    case cuda::no_binary_for_gpu:
    case cuda::jit_not_found:
    case cuda::unsupported_ptx_version:
    case cuda::jit_disabled:
    case cuda::out_of_resources:
      return Cause::unsupported;
    case cuda::invalid_ptx:
    case cuda::invalid_source:
    case cuda::symbol_not_found:
    case cuda::not_found:
      return Cause::bad_program;
    case cuda::ecc_uncorrectable:
    case cuda::nvlink_uncorrectable:
      return Cause::bad_device;
    default:
      return Cause::faulted;
  }
}

std::string uuid_text(const cuda::Uuid& uuid, std::string_view model) {
  std::string text = model.find(" MIG ") == std::string_view::npos ? "GPU" : "MIG";
  for (std::size_t index = 0; index < uuid.size(); ++index) {
    if (index == 0 || (index >= 4 && index <= 10 && index % 2 == 0)) text += '-';
    text += fmt::format("{:02x}", uuid[index]);
  }
  return text;
}

/// From the file that hwloc reads too. Linking hwloc here would slow the start of every worker.
int numa_node_of(cuda::Device device) {
  constexpr int unknown = -1;
  int domain = 0;
  int bus = 0;
  int slot = 0;
  if (!MESH_CUDA(cuDeviceGetAttribute, &domain, cuda::pci_domain, device) ||
      !MESH_CUDA(cuDeviceGetAttribute, &bus, cuda::pci_bus, device) ||
      !MESH_CUDA(cuDeviceGetAttribute, &slot, cuda::pci_device, device)) {
    return unknown;
  }
  const auto text = read_file(
      fmt::format("/sys/bus/pci/devices/{:04x}:{:02x}:{:02x}.0/numa_node", domain, bus, slot),
      4096);
  int node = unknown;
  if (text) std::from_chars(text->data(), text->data() + text->size(), node);
  return node;
}

Checked<msg::Gpu> describe(int ordinal) {
  cuda::Device device = 0;
  std::array<char, 256> name{};
  cuda::Uuid uuid{};
  std::size_t bytes = 0;
  Checked<> known = MESH_CUDA(cuDeviceGet, &device, ordinal);
  if (known) known = MESH_CUDA(cuDeviceGetName, name.data(), int{name.size() - 1}, device);
  if (known) known = MESH_CUDA(cuDeviceGetUuid, &uuid, device);
  if (known) known = MESH_CUDA(cuDeviceTotalMem, &bytes, device);
  const auto attribute = [&](int which) {
    int value = 0;
    if (known) known = MESH_CUDA(cuDeviceGetAttribute, &value, which, device);
    return static_cast<std::uint32_t>(value);
  };
  msg::Gpu card{
      .model = name.data(),
      .mem_bytes = bytes,
      .uuid = uuid_text(uuid, name.data()),
      .capability = attribute(cuda::capability_major) * 10 + attribute(cuda::capability_minor),
      .multiprocessors = attribute(cuda::multiprocessors),
      .threads_per_block = attribute(cuda::threads_per_block),
      .threads_per_multiprocessor = attribute(cuda::threads_per_multiprocessor),
      .shared_bytes_per_block = attribute(cuda::shared_per_block)};
  if (!known) return known.error();
  card.numa_node = numa_node_of(device);
  return card;
}

Trouble does_not_start(cuda::Status status) {
  std::string_view advice = "see what nvidia-smi says";
  if (status == cuda::stub_library) advice = "take the toolkit's stubs off the library path";
  if (status == cuda::driver_mismatch) advice = "reboot, so that its kernel module matches";
  const Trouble trouble = check(status, "cuInit").error();
  return {trouble.cause == Cause::no_room ? Cause::no_room : Cause::bad_device,
          fmt::format("the NVIDIA driver does not start: {}; {}", trouble.why, advice)};
}

}  // namespace

const cuda::Api& driver() {
  return loaded().api;
}

Checked<> check(cuda::Status status, std::string_view call) {
  if (status == cuda::success) return {};
  const char* name = nullptr;
  const char* words = nullptr;
  if (driver().cuGetErrorName(status, &name) != cuda::success ||
      driver().cuGetErrorString(status, &words) != cuda::success) {
    return Trouble{cause_of(status), fmt::format("CUDA error {} in {}", status, call)};
  }
  return Trouble{cause_of(status), fmt::format("{} ({}) in {}", name, words, call)};
}

std::string version_text(std::uint32_t cuda_version) {
  return fmt::format("{}.{}", cuda_version / 1000, cuda_version % 1000 / 10);
}

Checked<Inventory> start_driver() {
  if (const Library& library = loaded().library; !library.problem().empty()) {
    return Trouble{
        Cause::unsupported,
        fmt::format("the NVIDIA driver {}: {}; install one for CUDA 11.4 or later",
                    library.loaded() ? "is too old" : "does not load", library.problem())};
  }
  const cuda::Status started = driver().cuInit(0);
  if (started != cuda::success && started != cuda::no_device) return does_not_start(started);
  int version = 0;
  int count = 0;
  Checked<> known = MESH_CUDA(cuDriverGetVersion, &version);
  if (known && started == cuda::success) known = MESH_CUDA(cuDeviceGetCount, &count);
  if (!known) return Trouble{Cause::bad_device, known.error().why};
  Inventory inventory{.cuda_version = static_cast<std::uint32_t>(version)};
  for (int ordinal = 0; ordinal < count; ++ordinal) {
    auto card = describe(ordinal);
    if (!card) {
      return Trouble{Cause::bad_device, fmt::format("card {} does not answer: {}; leave it out of "
                                                    "CUDA_VISIBLE_DEVICES",
                                                    ordinal, card.error().why)};
    }
    inventory.cards.push_back(std::move(*card));
  }
  return inventory;
}

}  // namespace mesh::gpu
