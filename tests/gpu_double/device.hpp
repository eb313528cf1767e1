// The card that the double pretends: its memory, and streams whose work runs only when somebody
// waits for it, so that a result which is read too early is not there.
#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "gpu/cuda_api.hpp"
#include "twin.hpp"

namespace mesh::gpu::cuda {

struct OpaqueStream {
  /// Each returns not_ready for as long as it hangs.
  std::deque<std::function<Status()>> work;
  std::uint64_t done = 0;
  std::size_t serial = 0;
};

struct OpaqueEvent {
  std::shared_ptr<OpaqueStream> stream;
  /// It is reached when the stream has done this much.
  std::uint64_t mark = 0;
  bool asked = false;
  bool sleeps = false;
};

struct OpaqueFunction {
  fake::TwinKernel kernel;
  bool runs_items = false;
};

struct OpaqueModule {
  void* twin = nullptr;
  std::deque<OpaqueFunction> functions;
};

struct OpaqueContext {
  int card = 0;
  int users = 0;
  unsigned flags = 0;
  /// The fault that every later call returns.
  Status sticky = success;

  /// Sizes by address. The host can touch device memory only while the card is at work.
  std::map<Address, std::size_t> memory;
  std::map<Address, std::size_t> pinned;
  std::map<Stream, std::shared_ptr<OpaqueStream>> streams;
  std::map<Event, std::unique_ptr<OpaqueEvent>> events;
  std::map<Module, std::unique_ptr<OpaqueModule>> modules;
};

}  // namespace mesh::gpu::cuda

namespace fake {

using namespace mesh::gpu::cuda;

/// An address, or 0 when there is no room. What lies just past its end faults.
Address allocate(OpaqueContext& context, std::size_t size);
void release(OpaqueContext& context, Address address);
std::size_t free_bytes(const OpaqueContext& context);
/// Whether the bytes lie within one of the blocks.
bool within(const std::map<Address, std::size_t>& blocks, Address address, std::size_t size);

/// Runs a stream's work up to a mark. With `wait` it stays through a hang.
Status advance(OpaqueContext& context, OpaqueStream& stream, std::uint64_t mark, bool wait);
Status drain(OpaqueContext& context);

/// Queues a kernel, with the faults that the settings ask for.
Status launch(OpaqueContext& context, OpaqueStream& stream, const OpaqueFunction& function,
              unsigned blocks, unsigned threads, void** arguments);

}  // namespace fake
