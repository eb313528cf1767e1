// The test double of libcuda.so.1: cards, contexts, modules and memory. It refuses what the driver
// refuses.
#include <dlfcn.h>
#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <cstring>

#include "calls.hpp"
#include "images.hpp"
#include "settings.hpp"

namespace fake {
namespace {

std::vector<int> visible;
std::map<Device, OpaqueContext> contexts;

const char* name_of(Status status) {
#define MESH_NAME(name, theirs, value) \
  if (status == (value)) return #theirs;
  MESH_CUDA_CONSTANTS(MESH_NAME)
  return nullptr;
}

/// The list ends at the first entry that names no card.
std::vector<int> visible_cards() {
  const int count = Settings{}.cards();
  const char* list = std::getenv("CUDA_VISIBLE_DEVICES");
  std::vector<int> cards;
  for (int card = 0; list == nullptr && card < count; ++card) cards.push_back(card);
  for (const std::string& entry : split(list == nullptr ? "" : list, ',')) {
    int card = 0;
    while (card < count && entry != std::to_string(card) &&
           !(entry.size() > 4 && uuid_of(card).starts_with(entry))) {
      ++card;
    }
    if (card == count) break;
    cards.push_back(card);
  }
  return cards;
}

template <class Call>
Status on_device(Device device, Call call) {
  if (started_in != ::getpid()) return not_initialized;
  if (device < 0 || static_cast<std::size_t>(device) >= visible.size()) return invalid_device;
  call(contexts[device]);
  return success;
}

std::string context_file(int card) {
  return beside_settings(".context." + std::to_string(card) + "." + std::to_string(::getpid()));
}

}  // namespace

extern "C" {

/// For tests in one process: all is as in a new one. Returns how many contexts were still held.
int fake_restart() {
  int held = 0;
  for (const auto& [device, context] : std::exchange(contexts, {})) held += context.users;
  started_in = 0;
  current = nullptr;
  return held;
}

Status cuGetErrorName(Status status, const char** name) {
  *name = name_of(status);
  return *name == nullptr ? invalid_value : success;
}

Status cuGetErrorString(Status status, const char** words) {
  *words = status == illegal_address ? "an illegal memory access was encountered" : "pretended";
  return name_of(status) == nullptr ? invalid_value : success;
}

Status cuDriverGetVersion(int* version) {
  *version = static_cast<int>(Settings{}.driver());
  return success;
}

Status cuInit(unsigned flags) {
  if (flags != 0) return invalid_value;
  if (started_in != 0) return started_in == ::getpid() ? success : not_initialized;
  if (const Status status = Settings{}.misbehave("init"); status != success) return status;
  visible = visible_cards();
  if (visible.empty()) return no_device;
  started_in = ::getpid();
  return success;
}

Status cuDeviceGetCount(int* count) {
  return on_device(0, [&](auto&) { *count = static_cast<int>(visible.size()); });
}

Status cuDeviceGet(Device* device, int ordinal) {
  return on_device(ordinal, [&](auto&) { *device = ordinal; });
}

Status cuDeviceGetName(char* name, int size, Device device) {
  return on_device(device, [&](auto&) { std::snprintf(name, size, "Test Double"); });
}

Status cuDeviceGetUuid_v2(Uuid* uuid, Device device) {
  return on_device(device, [&](auto&) {
    *uuid = {0xfa, 0x4e, 0, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12};
    (*uuid)[3] = static_cast<unsigned char>(visible[device]);
  });
}

Status cuDeviceTotalMem_v2(std::size_t* bytes, Device device) {
  return on_device(device, [&](auto&) { *bytes = Settings{}.memory(); });
}

Status cuDeviceGetAttribute(int* value, int which, Device device) {
  const auto capability = static_cast<int>(Settings{}.capability());
  const std::map<int, int> values{
      {threads_per_block, card_threads},       {shared_per_block, 48 << 10},
      {multiprocessors, card_multiprocessors}, {threads_per_multiprocessor, card_threads},
      {capability_major, capability / 10},     {capability_minor, capability % 10}};
  if (!values.contains(which)) return invalid_value;
  return on_device(device, [&](auto&) { *value = values.at(which); });
}

Status cuDevicePrimaryCtxSetFlags_v2(Device device, unsigned flags) {
  return on_device(device, [&](OpaqueContext& context) { context.flags = flags; });
}

Status cuDevicePrimaryCtxRetain(Context* handle, Device device) {
  return on_device(device, [&](OpaqueContext& context) {
    context.card = visible[device];
    ++context.users;
    ::close(::open(context_file(context.card).c_str(), O_CREAT | O_WRONLY | O_CLOEXEC, 0600));
    *handle = &context;
  });
}

/// A fault outlasts the context, as only a new process is promised a cure.
Status cuDevicePrimaryCtxRelease_v2(Device device) {
  return on_device(device, [&](OpaqueContext& context) {
    if (--context.users > 0) return;
    ::unlink(context_file(context.card).c_str());
    while (!context.memory.empty()) release(context, context.memory.begin()->first);
    for (const auto& [address, size] : context.pinned) std::free(reinterpret_cast<void*>(address));
    context = {.sticky = context.sticky};
  });
}

Status cuCtxSetCurrent(Context context) {
  return on_device(0, [&](auto&) { current = context; });
}

Status cuModuleLoadDataEx(Module* module, const void* image, unsigned count, int* options,
                          void** values) {
  return in_context([&](OpaqueContext& context) {
    const LoadedImage loaded = load_image(image);
    std::map<int, void*> given;
    for (unsigned index = 0; index < count; ++index) given[options[index]] = values[index];
    std::snprintf(static_cast<char*>(given[jit_error_log]),
                  reinterpret_cast<std::size_t>(given[jit_error_log_bytes]), "%s",
                  loaded.log.c_str());
    if (loaded.status != success) return loaded.status;
    auto made = std::make_unique<OpaqueModule>(OpaqueModule{.twin = loaded.twin});
    *module = made.get();
    context.modules[*module] = std::move(made);
    return success;
  });
}

Status cuModuleUnload(Module module) {
  return in_context([&](OpaqueContext& context) {
    return context.modules.erase(module) > 0 ? success : invalid_handle;
  });
}

Status cuModuleGetFunction(Function* function, Module module, const char* name) {
  return in_context([&](OpaqueContext& context) {
    if (!context.modules.contains(module)) return invalid_handle;
    const std::string symbol = std::string{"twin_"} + name;
    const void* found = module->twin == nullptr ? nullptr : ::dlsym(module->twin, symbol.c_str());
    if (found == nullptr) return not_found;
    module->functions.push_back(
        {*static_cast<const TwinKernel*>(found), symbol == "twin_mesh_gpu_run"});
    *function = &module->functions.back();
    return success;
  });
}

Status cuFuncGetParamInfo(Function function, std::size_t index, std::size_t* offset,
                          std::size_t* size) {
  if (index >= function->kernel.parameters) return invalid_value;
  *offset = 0;
  *size = function->kernel.sizes[index];
  return success;
}

Status cuOccupancyMaxPotentialBlockSize(int* blocks, int* threads, Function /*function*/,
                                        SharedBytesOf /*bytes_of*/, std::size_t /*bytes*/,
                                        int limit) {
  return in_context([&](auto&) {
    *threads = limit == 0 ? card_threads : std::min(limit, card_threads);
    *blocks = card_multiprocessors * (card_threads / *threads);
    return success;
  });
}

Status cuMemGetInfo_v2(std::size_t* free, std::size_t* total) {
  return in_context([&](OpaqueContext& context) {
    *free = free_bytes(context);
    *total = Settings{}.memory();
    return success;
  });
}

Status cuMemAlloc_v2(Address* address, std::size_t size) {
  return in_context([&](OpaqueContext& context) {
    if (size == 0) return invalid_value;
    *address = allocate(context, size);
    return *address == 0 ? out_of_memory : success;
  });
}

Status cuMemFree_v2(Address address) {
  return in_context([&](OpaqueContext& context) {
    if (!context.memory.contains(address)) return invalid_value;
    if (drain(context) == success) release(context, address);
    return context.sticky;
  });
}

Status cuMemHostAlloc(void** address, std::size_t size, unsigned /*flags*/) {
  return in_context([&](OpaqueContext& context) {
    *address = std::malloc(size);
    if (*address == nullptr) return out_of_memory;
    std::memset(*address, 0xcd, std::min<std::size_t>(size, 1U << 20U));
    context.pinned[reinterpret_cast<Address>(*address)] = size;
    return success;
  });
}

Status cuMemFreeHost(void* address) {
  return in_context([&](OpaqueContext& context) {
    if (!context.pinned.contains(reinterpret_cast<Address>(address))) return invalid_value;
    if (drain(context) != success) return context.sticky;
    context.pinned.erase(reinterpret_cast<Address>(address));
    std::free(address);
    return success;
  });
}

}  // extern "C"
}  // namespace fake
