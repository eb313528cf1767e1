// Opens a service's card, and does there what its program asks.
#include "service/lent_card.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace mesh::worker {

using gpu::Checked;

Checked<> LentCard::open(const std::string& uuid, ByteView kernels) {
  Checked<> opened = gpu::keep(card_, gpu::Card::open(uuid));
  if (opened) opened = gpu::keep(module_, gpu::Module::load(std::string{as_text(kernels)}));
  if (opened) opened = gpu::keep(stream_, gpu::Stream::create());
  if (opened) opened = gpu::keep(pinned_, gpu::PinnedMemory::allocate(pinned_bytes));
  if (opened) make_offer();
  return opened;
}

Checked<gpu::Kernel> LentCard::kernel(const char* name) {
  if (const auto known = kernels_.find(name); known != kernels_.end()) return known->second;
  auto found = module_.kernel(name);
  if (found) kernels_.emplace(name, *found);
  return found;
}

Checked<> LentCard::read(std::span<std::uint8_t> into, gpu::cuda::Address from) const {
  for (std::size_t at = 0; at < into.size(); at += pinned_bytes) {
    const auto piece = pinned().first(std::min(pinned_bytes, into.size() - at));
    if (auto begun = stream_.download(piece, from + at); !begun) return begun;
    if (auto ended = stream_.wait(); !ended) return ended;
    std::copy(piece.begin(), piece.end(), &into[at]);
  }
  return {};
}

Checked<> LentCard::write(gpu::cuda::Address into, ByteView from) const {
  for (std::size_t at = 0; at < from.size(); at += pinned_bytes) {
    const auto piece = pinned().first(std::min(pinned_bytes, from.size() - at));
    std::copy_n(&from[at], piece.size(), piece.begin());
    if (auto begun = stream_.upload(into + at, piece); !begun) return begun;
    if (auto ended = stream_.wait(); !ended) return ended;
  }
  return {};
}

Checked<> LentCard::launch(const char* name, unsigned blocks, unsigned threads, void** arguments) {
  const auto found = kernel(name == nullptr ? "" : name);
  if (!found) return found.error();
  const Checked<> begun = MESH_CUDA(cuLaunchKernel, found->function, blocks, 1, 1, threads, 1, 1, 0,
                                    stream_.handle(), arguments, nullptr);
  if (begun) return {};
  return gpu::Trouble{begun.error().cause,
                      fmt::format("cannot launch {} as {} blocks of {} threads: {}", name, blocks,
                                  threads, begun.error().why)};
}

Checked<> LentCard::allocate(std::size_t size, void** address) {
  auto memory = gpu::DeviceMemory::allocate(size);
  if (!memory) return memory.error();
  *address = memory->as<void>();
  if (size > 0) allocated_.push_back(std::move(*memory));
  return {};
}

LentCard& LentCard::self(const mesh_host* host) {
  return *reinterpret_cast<const Offer*>(host->device)->owner;
}

const char* LentCard::reason(const Checked<>& outcome) {
  if (outcome) return nullptr;
  reason_ = outcome.error().why;
  return reason_.c_str();
}

void LentCard::make_offer() {
  using gpu::cuda::Address;
  offer_ = {.device = {.size = sizeof(mesh_device),
                       .stream = stream_.handle(),
                       .name = card_.facts().model.c_str(),
                       .multiprocessors = card_.facts().multiprocessors},
            .owner = this};
  mesh_device& device = offer_.device;
  device.launch = [](const mesh_host* host, const char* name, unsigned blocks, unsigned threads,
                     void** arguments) {
    return self(host).reason(self(host).launch(name, blocks, threads, arguments));
  };
  device.read = [](const mesh_host* host, void* into, const void* from, std::size_t size) {
    return self(host).reason(
        self(host).read({static_cast<std::uint8_t*>(into), size}, reinterpret_cast<Address>(from)));
  };
  device.write = [](const mesh_host* host, void* into, const void* from, std::size_t size) {
    return self(host).reason(self(host).write(reinterpret_cast<Address>(into),
                                              {static_cast<const std::uint8_t*>(from), size}));
  };
  device.allocate = [](const mesh_host* host, std::size_t size, void** address) {
    return self(host).reason(self(host).allocate(size, address));
  };
}

}  // namespace mesh::worker
