// Makes a C++17 class into a mesh service whose view is in device memory:
//
//   class Tally : public mesh::sdk::GpuService {
//    public:
//     static constexpr std::uint32_t layout = 1;
//     static constexpr std::uint64_t view_limit = sizeof(long long);
//     explicit Tally(const mesh::sdk::Start& start) : GpuService(start) {
//       view().resize(view_limit);
//     }
//     std::string call(std::string_view) {
//       launch("count_one", 1, view().at<long long>());
//       return std::to_string(read(view().at<long long>()));
//     }
//   };
//   MESH_GPU_SERVICE(Tally, "tally.fatbin")
//
// All else is as in service.hpp. Whatever fails here throws.
#pragma once

#include <algorithm>
#include <array>

#include "mesh/gpu_service.h"
#include "mesh/service.hpp"

namespace mesh::sdk {

/// Its addresses are for kernels, `read` and `write`. They hold in this process, as it grows too.
class DeviceView {
 public:
  explicit DeviceView(const mesh_host* host) : bytes_(host) {}

  template <class T = unsigned char>
  T* at(std::size_t offset = 0) const {
    return reinterpret_cast<T*>(bytes_.data() + offset);
  }
  std::size_t size() const { return bytes_.size(); }
  /// New bytes are zero. Throws if the size is over the declared limit.
  void resize(std::size_t bytes) const { bytes_.resize(bytes); }

 private:
  View bytes_;
};

class GpuService : public Service {
 public:
  explicit GpuService(const Start& start) : Service(start), host_(start.host) {
    if (host_->size < offsetof(mesh_host, device) + sizeof(void*) || host_->device == nullptr) {
      throw std::runtime_error("it was given no card; declare it with MESH_GPU_SERVICE");
    }
  }

  // NOLINTNEXTLINE(bugprone-derived-method-shadowing-base-method): the host has no view to use.
  DeviceView view() const { return DeviceView{host_}; }
  const mesh_device& device() const { return *host_->device; }

  /// Starts a kernel with at least this many threads. Each argument must have exactly the type of
  /// its parameter.
  template <class... Arguments>
  void launch(const char* kernel, std::uint64_t threads, Arguments... arguments) const {
    static_assert((std::is_trivially_copyable_v<Arguments> && ...), "arguments travel as bytes");
    if (threads == 0) return;
    const std::uint64_t per_block = std::min<std::uint64_t>(threads, 256);
    const std::uint64_t blocks = (threads - 1) / per_block + 1;
    if (blocks > INT32_MAX) throw std::length_error(std::string{kernel} + " has too many threads");
    std::array<void*, sizeof...(Arguments) + 1> pointers{static_cast<void*>(&arguments)...};
    check(device().launch(host_, kernel, static_cast<unsigned>(blocks),
                          static_cast<unsigned>(per_block), pointers.data()));
  }

  /// Each waits for the kernels before it.
  void read(void* into, const void* device_from, std::size_t bytes) const {
    check(device().read(host_, into, device_from, bytes));
  }
  void write(void* device_into, const void* from, std::size_t bytes) const {
    check(device().write(host_, device_into, from, bytes));
  }

  template <class T>
  T read(const T* device_from) const {
    static_assert(std::is_trivially_copyable_v<T>, "it is copied as bytes");
    T value{};
    read(&value, device_from, sizeof value);
    return value;
  }

  template <class T>
  void write(T* device_into, const T& value) const {
    static_assert(std::is_trivially_copyable_v<T>, "it is copied as bytes");
    write(device_into, &value, sizeof value);
  }

  /// Device memory that does not move with the service, and lasts as its process does.
  template <class T>
  T* allocate(std::size_t count) const {
    if (count > SIZE_MAX / sizeof(T)) throw std::length_error("no card has that much memory");
    void* address = nullptr;
    check(device().allocate(host_, count * sizeof(T), &address));
    return static_cast<T*>(address);
  }

 private:
  static void check(const char* why) {
    if (why != nullptr) throw std::runtime_error(why);
  }

  const mesh_host* host_;
};

}  // namespace mesh::sdk

#define MESH_GPU_SERVICE(Program, fatbin_path) \
  MESH_DECLARE_KERNELS(fatbin_path);           \
  MESH_SERVICE(Program)
