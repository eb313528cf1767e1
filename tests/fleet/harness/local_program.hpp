// A native program called in this process, through its ABI, with no member or worker.
#pragma once

#include <dlfcn.h>
#include <mesh/program.h>

#include <array>
#include <cstdint>
#include <memory>
#include <span>
#include <stdexcept>
#include <string>

namespace mesh::test {

/// Only for a program whose items take no input, return no bytes and never fail. Payloads are
/// thrown away.
class LocalProgram {
 public:
  LocalProgram(const std::string& path, const std::string& setup_text)
      : library_(::dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL), ::dlclose) {
    void* entry = library_ ? ::dlsym(library_.get(), "mesh_program_entry") : nullptr;
    if (entry == nullptr) throw std::runtime_error(::dlerror());
    program_ = reinterpret_cast<const mesh_program* (*)()>(entry)();
    std::array<char, 1024> error{};
    const mesh_setup setup{.size = sizeof(mesh_setup),
                           .text = setup_text.c_str(),
                           .error = error.data(),
                           .error_size = error.size()};
    if (program_->setup != nullptr && program_->setup(&setup, &state_) != 0) {
      throw std::runtime_error(error.data());
    }
  }
  LocalProgram(const LocalProgram&) = delete;
  LocalProgram& operator=(const LocalProgram&) = delete;
  ~LocalProgram() {
    if (program_->teardown != nullptr) program_->teardown(state_);
  }

  /// Runs an item for each of `values`, numbered from `first`.
  void run(std::uint64_t first, std::span<std::int64_t> values) const {
    std::uint64_t cursor = 0;
    const std::uint32_t attention = 0;
    const mesh_range range{
        .size = sizeof(mesh_range),
        .first = first,
        .step = 1,
        .count = values.size(),
        .values = values.data(),
        .cursor = &cursor,
        .attention = &attention,
        .payload = [](void* /*host*/, const void* /*data*/, std::size_t /*size*/) {}};
    program_->run(state_, &range);
  }

 private:
  std::unique_ptr<void, int (*)(void*)> library_;
  const mesh_program* program_ = nullptr;
  void* state_ = nullptr;
};

}  // namespace mesh::test
