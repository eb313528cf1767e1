// The driver calls behind each owner.
#include "gpu/card.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace mesh::gpu {
namespace {

/// A block's room on the card is held until its slowest thread ends, so large blocks waste more.
constexpr int max_block_threads = 256;

}  // namespace

Checked<Card> Card::open(const std::string& uuid) {
  auto inventory = start_driver();
  if (!inventory) return inventory.error();
  const auto& cards = inventory->cards;
  const auto found =
      std::find_if(cards.begin(), cards.end(), [&](const auto& one) { return one.uuid == uuid; });
  if (found == cards.end()) {
    return Trouble{Cause::bad_device,
                   fmt::format("the driver shows no card {}; see what nvidia-smi says", uuid)};
  }
  Card card;
  card.facts_ = *found;
  card.cuda_version_ = inventory->cuda_version;
  cuda::Device device = 0;
  cuda::Context context = nullptr;
  Checked<> opened = MESH_CUDA(cuDeviceGet, &device, static_cast<int>(found - cards.begin()));
  if (opened) opened = MESH_CUDA(cuDevicePrimaryCtxSetFlags, device, cuda::context_blocking_sync);
  if (opened) opened = MESH_CUDA(cuDevicePrimaryCtxRetain, &context, device);
  if (opened) card.context_ = decltype(context_){device};
  if (opened) opened = MESH_CUDA(cuCtxSetCurrent, context);
  if (opened) return card;
  return Trouble{opened.error().cause == Cause::no_room ? Cause::no_room : Cause::bad_device,
                 "cannot open the card: " + opened.error().why};
}

Checked<std::size_t> Card::free_bytes() const {
  std::size_t free = 0;
  std::size_t total = 0;
  if (const auto known = MESH_CUDA(cuMemGetInfo, &free, &total); !known) return known.error();
  return free;
}

Checked<DeviceMemory> DeviceMemory::allocate(std::size_t size) {
  DeviceMemory memory;
  if (size == 0) return memory;
  cuda::Address address = 0;
  if (const auto made = MESH_CUDA(cuMemAlloc, &address, size); !made) return made.error();
  memory.memory_ = decltype(memory_){address};
  memory.size_ = size;
  return memory;
}

Checked<PinnedMemory> PinnedMemory::allocate(std::size_t size) {
  PinnedMemory memory;
  if (size == 0) return memory;
  void* address = nullptr;
  if (const auto made = MESH_CUDA(cuMemHostAlloc, &address, size, 0); !made) return made.error();
  memory.memory_ = decltype(memory_){address};
  memory.size_ = size;
  return memory;
}

bool Kernel::may_take(std::size_t bytes) const {
  const auto describe = driver().cuFuncGetParamInfo;
  std::size_t offset = 0;
  std::size_t size = 0;
  if (describe == nullptr || describe(function, 0, &offset, &size) != cuda::success) return true;
  return size == bytes && describe(function, 1, &offset, &size) != cuda::success;
}

Checked<Module> Module::load(const std::string& image) {
  std::array<char, 1024> log{};
  std::array<int, 2> options{cuda::jit_error_log, cuda::jit_error_log_bytes};
  // A number is passed in the place of the pointer.
  std::array<void*, 2> values{log.data(), reinterpret_cast<void*>(log.size() - 1)};
  cuda::Module handle = nullptr;
  const auto loaded = MESH_CUDA(cuModuleLoadDataEx, &handle, image.c_str(),
                                unsigned{options.size()}, options.data(), values.data());
  if (!loaded) {
    Trouble trouble = loaded.error();
    std::replace(log.begin(), log.end(), '\n', ' ');
    if (log[0] != '\0') trouble.why.append(": ").append(log.data());
    return trouble;
  }
  Module module;
  module.module_ = decltype(module_){handle};
  return module;
}

Checked<Kernel> Module::kernel(const char* name) const {
  cuda::Function function = nullptr;
  const cuda::Status status = driver().cuModuleGetFunction(&function, module_.get(), name);
  if (status == cuda::not_found) {
    return Trouble{Cause::bad_program,
                   fmt::format("it has no kernel {}; declare it extern \"C\" __global__", name)};
  }
  int blocks = 0;
  int threads = 0;
  Checked<> known = check(status, "cuModuleGetFunction");
  if (known) {
    known = MESH_CUDA(cuOccupancyMaxPotentialBlockSize, &blocks, &threads, function, nullptr, 0,
                      max_block_threads);
  }
  if (!known && known.error().cause != Cause::bad_program) return known.error();
  if (!known) return Trouble{Cause::unsupported, known.error().why};
  if (blocks <= 0 || threads <= 0) {
    return Trouble{Cause::unsupported, fmt::format("no block of {} fits on this card", name)};
  }
  return Kernel{function, static_cast<unsigned>(threads), static_cast<unsigned>(blocks)};
}

Checked<Stream> Stream::create(Priority priority) {
  cuda::Stream handle = nullptr;
  const auto made = MESH_CUDA(cuStreamCreateWithPriority, &handle, cuda::stream_non_blocking,
                              static_cast<int>(priority));
  if (!made) return made.error();
  Stream stream;
  stream.stream_ = decltype(stream_){handle};
  return stream;
}

Checked<> Stream::zero(cuda::Address address, std::size_t size) const {
  if (size == 0) return {};
  return MESH_CUDA(cuMemsetD8Async, address, 0, size, handle());
}

Checked<> Stream::upload(cuda::Address to, ByteView from) const {
  if (from.empty()) return {};
  return MESH_CUDA(cuMemcpyHtoDAsync, to, from.data(), from.size(), handle());
}

Checked<> Stream::download(std::span<std::uint8_t> to, cuda::Address from) const {
  if (to.empty()) return {};
  return MESH_CUDA(cuMemcpyDtoHAsync, to.data(), from, to.size(), handle());
}

Checked<> Stream::launch(const Kernel& kernel, unsigned blocks, unsigned threads,
                         std::initializer_list<const void*> arguments) const {
  return MESH_CUDA(cuLaunchKernel, kernel.function, blocks, 1, 1, threads, 1, 1, 0, handle(),
                   const_cast<void**>(arguments.begin()), nullptr);
}

Checked<> Stream::wait() const {
  return MESH_CUDA(cuStreamSynchronize, handle());
}

Checked<Event> Event::create() {
  cuda::Event handle = nullptr;
  const auto made =
      MESH_CUDA(cuEventCreate, &handle, cuda::event_blocking_sync | cuda::event_disable_timing);
  if (!made) return made.error();
  Event event;
  event.event_ = decltype(event_){handle};
  return event;
}

Checked<> Event::record(const Stream& stream) const {
  return MESH_CUDA(cuEventRecord, event_.get(), stream.handle());
}

Checked<> Event::hold_back(const Stream& stream) const {
  return MESH_CUDA(cuStreamWaitEvent, stream.handle(), event_.get(), 0);
}

Checked<bool> Event::reached() const {
  const cuda::Status status = driver().cuEventQuery(event_.get());
  if (status == cuda::success || status == cuda::not_ready) return status == cuda::success;
  return check(status, "cuEventQuery").error();
}

Checked<> Event::wait() const {
  return MESH_CUDA(cuEventSynchronize, event_.get());
}

}  // namespace mesh::gpu
