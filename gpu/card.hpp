// Owners for a card's context and for all that lives in it. They are used on the thread that opened
// the Card, which outlives the rest.
#pragma once

#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <span>
#include <string>
#include <utility>

#include "base/bytes.hpp"
#include "gpu/driver.hpp"

namespace mesh::gpu {

/// Gives a handle back with the driver's function `Release`. That fails only in a spoilt context,
/// which the end of the process clears.
template <class Handle, auto Release>
class Owned {
 public:
  Owned() = default;
  explicit Owned(Handle handle) : handle_(handle), held_(true) {}
  Owned(Owned&& other) noexcept
      : handle_(other.handle_), held_(std::exchange(other.held_, false)) {}
  Owned& operator=(Owned&& other) noexcept {
    std::swap(handle_, other.handle_);
    std::swap(held_, other.held_);
    return *this;
  }
  Owned(const Owned&) = delete;
  Owned& operator=(const Owned&) = delete;
  ~Owned() {
    if (held_) (driver().*Release)(handle_);
  }

  Handle get() const { return handle_; }

 private:
  Handle handle_{};
  bool held_ = false;
};

class Card {
 public:
  /// Starts the driver, and makes the card's context current. Waits in it sleep and do not spin.
  static Checked<Card> open(const std::string& uuid);

  const msg::Gpu& facts() const { return facts_; }
  std::uint32_t cuda_version() const { return cuda_version_; }
  Checked<std::size_t> free_bytes() const;

 private:
  msg::Gpu facts_;
  std::uint32_t cuda_version_ = 0;
  Owned<cuda::Device, &cuda::Api::cuDevicePrimaryCtxRelease> context_;
};

/// Not cleared, and aligned to 256. With size 0 its address is 0.
class DeviceMemory {
 public:
  static Checked<DeviceMemory> allocate(std::size_t size);

  cuda::Address address() const { return memory_.get(); }
  std::size_t size() const { return size_; }
  /// For a kernel's arguments. The host cannot follow it.
  template <class T>
  T* as() const {
    return reinterpret_cast<T*>(address());
  }

 private:
  Owned<cuda::Address, &cuda::Api::cuMemFree> memory_;
  std::size_t size_ = 0;
};

/// Host memory that the card copies to and from while the host does something else.
class PinnedMemory {
 public:
  static Checked<PinnedMemory> allocate(std::size_t size);

  std::span<std::uint8_t> bytes() const { return {as<std::uint8_t>(), size_}; }
  template <class T>
  T* as() const {
    return static_cast<T*>(memory_.get());
  }

 private:
  Owned<void*, &cuda::Api::cuMemFreeHost> memory_;
  std::size_t size_ = 0;
};

/// Valid while its Module lives.
struct Kernel {
  cuda::Function function = nullptr;
  /// The block size at which the card is fullest, and how many such blocks it runs at once.
  unsigned block_threads = 0;
  unsigned resident_blocks = 0;

  unsigned blocks_for(std::uint64_t threads) const {
    return static_cast<unsigned>((threads + block_threads - 1) / block_threads);
  }
  /// False if the driver says that it has any parameters but one of this size.
  bool may_take(std::size_t bytes) const;
};

class Module {
 public:
  /// A whole fatbin or cubin, or PTX. A string, because the driver reads PTX up to its NUL.
  static Checked<Module> load(const std::string& image);

  /// Fails with Cause::bad_program only if there is no such kernel.
  Checked<Kernel> kernel(const char* name) const;

 private:
  Owned<cuda::Module, &cuda::Api::cuModuleUnload> module_;
};

/// Work runs in the order of the calls, and beside that of other streams. A copy is over only after
/// `wait`, or an Event. A kernel's fault shows in any later call.
class Stream {
 public:
  /// The blocks of an urgent stream's kernel go before those that are waiting in other streams.
  enum class Priority { ordinary = 0, urgent = -1 };

  static Checked<Stream> create(Priority priority = Priority::ordinary);

  Checked<> zero(cuda::Address address, std::size_t size) const;
  Checked<> upload(cuda::Address to, ByteView from) const;
  Checked<> download(std::span<std::uint8_t> to, cuda::Address from) const;
  /// `arguments` point at the values, which are copied at once.
  Checked<> launch(const Kernel& kernel, unsigned blocks, unsigned threads,
                   std::initializer_list<const void*> arguments) const;
  Checked<> wait() const;

  cuda::Stream handle() const { return stream_.get(); }

 private:
  Owned<cuda::Stream, &cuda::Api::cuStreamDestroy> stream_;
};

/// A mark in a stream.
class Event {
 public:
  static Checked<Event> create();

  Checked<> record(const Stream& stream) const;
  /// The stream's later work waits for the mark as it is now.
  Checked<> hold_back(const Stream& stream) const;
  Checked<bool> reached() const;
  Checked<> wait() const;

 private:
  Owned<cuda::Event, &cuda::Api::cuEventDestroy> event_;
};

/// An object's bytes, for a copy.
template <class T>
std::span<std::uint8_t> bytes_of(T& object) {
  return {reinterpret_cast<std::uint8_t*>(&object), sizeof object};
}

/// Moves a value that could be made to its place.
template <class T>
Checked<> keep(T& place, Checked<T> made) {
  if (!made) return made.error();
  place = std::move(*made);
  return {};
}

}  // namespace mesh::gpu
